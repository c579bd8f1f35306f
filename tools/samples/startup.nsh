@echo -off
# The UEFI shell runs this at start-up. Put it in the root of a FAT volume, beside
# the machine's plumb.efi. Options go in plumb.cfg, or on the line that starts Plumb.

# fs0: is often an internal disk, so look for the volume.
for %v run (0 31)
  if exist fs%v:\plumb.efi then
    fs%v:\plumb.efi
    if %lasterror% == 0 then
      echo "Plumb passed."
      exit /b 0
    endif
    echo "Plumb did not pass."
    exit /b 1
  endif
endfor
echo "No volume has plumb.efi in its root."
exit /b 2
