#include "boot/monitor/editor.h"

#include <string.h>

#include "boot/monitor/terminal.h"

static void repeat(char character, size_t count)
{
    char text[EDITOR_LINE_BYTES + 1] = {0};

    if (count)
        terminal_echo(memset(text, character, count));
}

static void move_to(struct editor *editor, size_t place)
{
    char passed[EDITOR_LINE_BYTES] = {0};

    if (place > editor->cursor)
        terminal_echo(memcpy(passed, editor->line + editor->cursor, place - editor->cursor));
    else
        repeat('\b', editor->cursor - place);
    editor->cursor = place;
}

/* Puts the text in place of the characters from `start` to `end`, and the cursor after it. */
static void replace(struct editor *editor, size_t start, size_t end, const char *text)
{
    size_t added = strlen(text), old_length = editor->length;
    size_t length = old_length - (end - start) + added;

    if (length >= EDITOR_LINE_BYTES) {
        editor->has_overflowed = true;
        return;
    }
    move_to(editor, start);
    memmove(editor->line + start + added, editor->line + end, old_length - end + 1);
    memcpy(editor->line + start, text, added);
    editor->length = length;
    editor->has_overflowed &= start > 0 || end < old_length;
    move_to(editor, length);
    repeat(' ', old_length - min_u64(length, old_length));
    repeat('\b', old_length - min_u64(length, old_length));
    move_to(editor, start + added);
}

static void erase(struct editor *editor, size_t start, size_t end)
{
    replace(editor, start, end, "");
}

static size_t start_of_word(const struct editor *editor)
{
    size_t at = editor->cursor;

    while (at && editor->line[at - 1] == ' ')
        at--;
    while (at && editor->line[at - 1] != ' ')
        at--;
    return at;
}

/* Age 0 is the empty line. */
static void recall(struct editor *editor, size_t age)
{
    if (age > min_u64(editor->remembered, EDITOR_HISTORY))
        return;
    editor->recalled = age;
    replace(editor, 0, editor->length,
            age ? editor->history[(editor->remembered - age) % EDITOR_HISTORY] : "");
}

static void remember(struct editor *editor)
{
    const char *latest = editor->history[(editor->remembered - 1) % EDITOR_HISTORY];

    if (editor->length && strcmp(latest, editor->line) != 0)
        memcpy(editor->history[editor->remembered++ % EDITOR_HISTORY], editor->line,
               EDITOR_LINE_BYTES);
}

static void edit(struct editor *editor, int key)
{
    size_t cursor = editor->cursor, length = editor->length;

    if (key == KEY_LEFT || key == KEY_RIGHT)
        move_to(editor, key == KEY_LEFT ? cursor - (cursor > 0) : cursor + (cursor < length));
    else if (key == KEY_HOME || key == KEY_CONTROL('A'))
        move_to(editor, 0);
    else if (key == KEY_END || key == KEY_CONTROL('E'))
        move_to(editor, length);
    else if (key == KEY_UP || key == KEY_DOWN)
        recall(editor, key == KEY_UP ? editor->recalled + 1 : editor->recalled - 1);
    else if ((key == KEY_DELETE || key == KEY_CONTROL('D')) && cursor < length)
        erase(editor, cursor, cursor + 1);
    /* Some firmware takes a terminal's Backspace for Delete. */
    else if (key == '\b' || key == KEY_RUBOUT || key == KEY_DELETE)
        erase(editor, cursor - (cursor > 0), cursor);
    else if (key == KEY_CONTROL('W'))
        erase(editor, start_of_word(editor), cursor);
    else if (key == KEY_CONTROL('K'))
        erase(editor, cursor, length);
    else if (key == KEY_CONTROL('U') || keys_stop_name(key))
        erase(editor, 0, length);
    /* What is not ASCII stays as a '?', so that a pasted line is refused instead of changed. */
    else if ((key >= ' ' && key < KEY_UP) || key == '\t')
        replace(editor, cursor, cursor,
                (char[]){key == '\t' ? ' '
                         : key > '~' ? '?'
                                     : (char)key,
                         0});
}

enum error editor_read(struct editor *editor, const char *prompt)
{
    int key;

    editor->line[0] = '\0';
    editor->length = editor->cursor = editor->recalled = 0;
    editor->has_overflowed = false;
    terminal_echo(prompt);
    while ((key = terminal_read_key()) != '\r' && key != '\n') {
        if (key == KEY_NONE || (key == KEY_CONTROL('D') && !editor->length)) {
            terminal_echo("\n");
            return ERR_ABORTED;
        }
        edit(editor, key);
    }
    terminal_echo("\n");
    editor->ended_by_cr = key == '\r';
    if (terminal_drop_damaged_input())
        return ERR_MALFORMED;
    if (editor->has_overflowed)
        return ERR_TOO_LARGE;
    remember(editor);
    return OK;
}
