/* What each service did over time: its CPU time, its waits, its memory and so on. */
#pragma once

#include "pp/causes/services.h"
#include "pp/curves/curve.h"
#include "pp/incidents/incident.h"
#include "pp/symbolize/symbolizer.h"

struct moment {
	int64_t time; /* as in struct time_step */
	int64_t start, end;
	double seconds; /* for which it was sampled */
};

struct reading {
	uint32_t moment;
	float amount, samples;
};

/* The readings of one measure of one service. */
struct track {
	uint32_t service;
	enum measure measure;
	double sum, samples; /* of all readings, in the measure's unit times seconds */
	VEC(struct reading) readings;
};

/* A zeroed struct is empty. */
struct activity {
	VEC(struct moment) moments;
	VEC(double) seconds; /* of each moment again, for the curves */
	SET(struct track) tracks;
	bool has_waits;
};

/* Reads the range of an earlier result from overview_load(), in its steps. Its event gives
 * MEASURE_CPU, if that event measures CPU time. */
MUST_USE struct error *activity_load(const struct profile *overview, struct services *services,
				     struct symbolizer *symbolizer, struct activity *out);
/* Returns how many samples a track has from one moment to another. */
double track_samples(const struct track *track, size_t from, size_t to);
/* Returns the curve of a track. The caller frees its `values`. */
struct curve activity_curve(const struct activity *activity, const struct track *track);
const struct track *activity_track(const struct activity *activity, uint32_t service,
				   enum measure measure); /* or NULL */
void activity_release(struct activity *activity);
