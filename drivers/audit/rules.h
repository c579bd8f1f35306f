/* The rules for what firmware hands over. Pure. docs/internals/firmware-audit.md lists them. */
#pragma once

#include "drivers/audit/handover.h"
#include "drivers/platform/platform.h"

/* Each adds its findings, and says in `summary` what it looked at: nothing, if it could not. */
typedef void audit_function(const struct handover *handover, const struct platform *platform,
                            struct audit *audit, struct message *summary);

audit_function audit_memory_map;
audit_function audit_attributes;
audit_function audit_page_tables;
audit_function audit_memory_types;
