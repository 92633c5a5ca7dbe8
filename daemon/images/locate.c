/* Finds the file with a mapping's code, for the image cache. */
#include "daemon/files/find_file.h"
#include "daemon/files/fs_identity.h"
#include "daemon/images/internal.h"
#include "daemon/sources/script/source_file.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libimage/running/vdso.h"

#define NEW_FOR (10 * MINUTE)

/* Takes over `opened`, whose descriptor is -1 if the file was not found. */
static struct known_image *image_of(struct image_cache *cache, struct mapped_file *file,
				    struct image_file opened, int64_t now)
{
	struct mapping key = file->mapping;

	if (file->mapping.is_shared && !stamp_precedes_sample(opened.st.st_mtim, file))
		image_file_close(&opened);
	int fd = opened.fd;
	bool is_dump = mapped_file_is_dump(file);

	if (opened.member.offset)
		key.inode = hash_word(key.inode, opened.member.offset);
	struct known_image *image = fd >= 0 ? known_image_reuse(cache, file, &key, &opened.st,
								fs_mount_id_of(fd, &opened.st), now)
					    : NULL;

	if (!image && !is_dump && (fd < 0 || !id_cache_knows(cache->id_cache, fd, &opened.st))) {
		cache->unknown_files++;
		/* Where files have just been made or deleted, more are likely to be. */
		if (fd < 0 || changed_after(&opened.st, now - NEW_FOR))
			cache->last_miss = now;
	}
	if (image || fd < 0 ||
	    work_queue_backlog(cache->reading) >= (is_dump ? MAX_OPEN : MAX_UNREAD) ||
	    work_queue_is_hung(cache->reading, work_key_of_file(file), READING_TIMEOUT)) {
		image_file_close(&opened);
		return image;
	}
	opened.root = find_process_root(file);
	return known_image_start(cache, file, &key, opened, now);
}

static struct image_file open_mapped(const struct mapped_file *file)
{
	struct image_file opened = IMAGE_FILE_NONE;
	scoped(fd_close) int found = find_mapped_file(file, &opened.st);

	opened.fd = found < 0 ? -1 : file_reopen(found);
	return opened;
}

/* Returns NULL if `copy` does not hold the bytes of the file's original. */
static struct known_image *find_original(struct image_cache *cache, struct mapped_file *file,
					 int copy, int64_t now)
{
	struct image_request *request = file->lookup->request;
	struct mapped_file *original = request->original = mapped_file_renew(file->original);

	memcpy(original->candidate_pids, file->candidate_pids, sizeof(original->candidate_pids));
	/* Skip the checks of file times: comparing the bytes shows whether the file has changed. */
	original->sampled_at = INT64_MAX;
	original->last_sampled_at = INT64_MAX;
	struct image_file opened = open_mapped(original);

	request->lookup.is_copy = find_copied_code(file, copy, opened.fd, &request->lookup.shift);
	if (request->lookup.is_copy)
		return image_of(cache, original, opened, now);
	request->lookup.is_no_copy = true;
	image_file_close(&opened);
	return NULL;
}

static struct known_image *find_copy_in_memory(struct image_cache *cache, struct mapped_file *file,
					       int64_t now)
{
	scoped(fd_close) int memory = find_process_memory(file);

	return find_original(cache, file, memory, now);
}

/* Looks for the code in a file that is no ELF file of its own. Takes over `opened`. */
static struct known_image *find_within(struct image_cache *cache, struct mapped_file *file,
				       struct image_file opened, int64_t now)
{
	struct file_lookup *lookup = &file->lookup->request->lookup;
	struct known_image *image =
		file->original ? find_original(cache, file, opened.fd, now) : NULL;
	bool has_code = lookup->is_copy || member_find(opened.fd, (uint64_t)opened.st.st_size,
						       file->mapping.offset, &opened.member);

	/* A runtime may keep its code in a file that it shares, or has deleted. */
	lookup->is_generated =
		!has_code && (file->mapping.is_shared || mapped_file_is_deleted(file));
	if (lookup->is_copy || lookup->is_generated) {
		image_file_close(&opened);
		return image;
	}
	lookup->shift = -opened.member.offset;
	if (!has_code) /* which says nothing of the rest of the file */
		opened.member.offset = file->mapping.offset + 1;
	return image_of(cache, file, opened, now);
}

static struct known_image *find_file(struct image_cache *cache, struct mapped_file *file,
				     int64_t now)
{
	struct known_image *image = known_image_reuse(cache, file, &file->mapping, NULL, 0, now);
	struct stat st = { 0 };
	uint64_t mount_id;

	if (!image && find_file_by_path(file, &st, &mount_id))
		image = known_image_reuse(cache, file, &file->mapping, &st, mount_id, now);
	if (image)
		return image;
	struct image_file opened = open_mapped(file);

	return opened.fd < 0 || mapped_file_is_dump(file) ||
			       is_whole_elf(opened.fd, (uint64_t)opened.st.st_size)
		       ? image_of(cache, file, opened, now)
		       : find_within(cache, file, opened, now);
}

/* A vDSO of another word size than ours is read from the process. If the process has exited, reuse
 * the last one read. */
static struct known_image *find_vdso(struct image_cache *cache, struct mapped_file *file,
				     int64_t now)
{
	const struct mapping *mapping = &file->mapping;
	bool is_ours = vdso_is_like_ours(mapping->start);
	const struct mapping key = { .inode = is_ours };
	struct image_file found = IMAGE_FILE_NONE;

	if (!is_ours)
		found.fd = vdso_open_theirs(file->candidate_pids[CANDIDATE_THREAD], mapping->start,
					    mapping->end - mapping->start);
	if (found.fd < 0) {
		pthread_mutex_lock(&cache->lock);
		struct known_image *image = known_image_at(cache, &key);

		image = image && !(is_ours && known_image_is_due(image, now))
				? known_image_ref(image)
				: NULL;
		pthread_mutex_unlock(&cache->lock);
		if (image || !is_ours || (found.fd = vdso_open_ours()) < 0)
			return image;
	}
	fstat(found.fd, &found.st);
	return known_image_start(cache, file, &key, found, now);
}

static struct known_image *image_of_capture(struct frame_capture *capture)
{
	struct known_image *image = capture ? ecalloc(1, sizeof(*image)) : NULL;

	if (image)
		*image = (struct known_image){ .refs = 1, .ready = true, .info.capture = capture };
	return image;
}

static struct known_image *find_source(struct image_cache *cache, const struct mapped_file *file,
				       int64_t now)
{
	struct kept_source kept = { 0 };
	struct image_info info = { 0 };

	if (source_file_keep(cache->copy_lru, cache->id_cache, file, &kept, &info.lines)) {
		memcpy(info.id, kept.id, sizeof(kept.id));
		info.is_newer = kept.is_newer;
		info.pinned_in = cache->db;
	} else if (!info.lines.starts.len) {
		return NULL;
	}
	struct known_image *image = ecalloc(1, sizeof(*image));

	*image = (struct known_image){ .refs = 1,
				       .device = kept.st.st_dev,
				       .inode = kept.st.st_ino,
				       .st = kept.st,
				       .mount_id = kept.mount_id,
				       .is_local = kept.is_in_reach,
				       .verified_at = now,
				       .ready = true,
				       .info = info };
	return image;
}

struct known_image *locate_image(struct image_cache *cache, struct mapped_file *file)
{
	int64_t now = clock_monotonic();

	vec_each(source, cache->sources) {
		if ((*source)->detect(file))
			return image_of_capture((*source)->capture(*source, file));
	}
	switch (file->kind) {
	case DB_IMAGE_ELF:
		return find_file(cache, file, now);
	case DB_IMAGE_VDSO:
		return find_vdso(cache, file, now);
	case DB_IMAGE_JIT:
		return find_copy_in_memory(cache, file, now);
	case DB_IMAGE_LANGUAGE:
		return find_source(cache, file, now);
	default:
		return known_image_start(cache, file, NULL, IMAGE_FILE_NONE, now);
	}
}
