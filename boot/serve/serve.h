/* --serve: staying up after the run, for requests and more runs. All inside Plumb's world. */
#pragma once

#include "boot/setup.h"

/* Starts to listen, if --serve asks for that. Gives whether it does, and notes where or why not. */
bool serve_open(struct setup *setup);

/*
 * After the first run's end line: serves until POST /finish, or until the NIC fails. Gives whether
 * every later run passed.
 */
bool serve_until_finished(void);
