#include "pp/incidents/incident.h"

void incident_release(struct incident *incident)
{
	vec_release(&incident->times);
	culprit_release(&incident->culprit);
	happenings_release(&incident->happenings);
	free(TAKE(incident->text));
	texts_release(&incident->commands);
}

void incidents_sweep(struct incidents *incidents)
{
	size_t kept = 0;

	vec_each(incident, &incidents->list) {
		if (incident->times.len)
			incidents->list.at[kept++] = *incident;
		else
			incident_release(incident);
	}
	incidents->list.len = kept;
}

void incidents_release(struct incidents *incidents)
{
	vec_each(incident, &incidents->list)
		incident_release(incident);
	vec_release(&incidents->list);
	services_release(&incidents->services);
}
