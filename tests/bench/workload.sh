#!/bin/sh
# The mixed workload: gcc, Python, gzip and SQLite in turn, on the distribution's own binaries.
# Usage: workload.sh SECONDS, in a scratch directory.
set -eu
PATH=/usr/bin:/bin

for unit in 1 2 3 4 5 6; do
	cat <<SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int order$unit(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }
long tally$unit(char **words, size_t count)
{
	long sum = 0;
	qsort(words, count, sizeof(*words), order$unit);
	for (size_t i = 0; i < count; i++)
		for (const char *at = words[i]; *at; at++)
			sum = sum * 3$unit + (*at == ' ' ? printf("%zu", i) : *at);
	return sum;
}
SOURCE
done >unit.c
seq 1 120000 >numbers

end=$(($(date +%s) + $1))
while [ "$(date +%s)" -lt "$end" ]; do
	gcc -O2 -c unit.c -o unit.o
	python3 -c '
import json, re
rows = [{"id": i, "name": str(i * i)} for i in range(12000)]
len(re.findall(r"\d+", json.dumps(json.loads(json.dumps(rows)))))'
	gzip -c numbers | gzip -dc >/dev/null
	sqlite3 :memory: 'create table t as with recursive n(i) as
		(select 1 union all select i + 1 from n where i < 30000) select i, i * 7919 % 1009 k from n;
		create index x on t(k); select count(*) from (select k, sum(i) from t group by k);' >/dev/null
done
