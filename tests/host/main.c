/* Alone in its file, so that the linker takes it only for a program that has no main(). */
#include "tests/host/expect.h"

int main(void)
{
    return cases_run();
}
