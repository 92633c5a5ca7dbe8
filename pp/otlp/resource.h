/* Describes a process with the attributes of OpenTelemetry's semantic conventions. */
#pragma once

#include "pp/otlp/settings.h"
#include "pp/profile/profile.h"

/* Appends the fields of a Resource. The attributes in `given` replace those of the same key. */
void otlp_resource_write(const struct profile *profile, const struct db_context *context,
			 uint32_t host, const struct otlp_pairs *given, struct buf *out);
