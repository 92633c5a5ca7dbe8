EXTRA_DIST += tests/guest
