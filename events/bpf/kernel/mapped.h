/* Describes the mapping that holds an address. The kernel allows one such search in an interrupt.
 */
#pragma once

#include "events/bpf/kernel/structs.h"

#include "events/record/language_stack.h"

/* All zeroes is no mapping. */
struct mapped {
	__u64 code_key;	   /* a hash of this version of its file */
	__u64 runtime_key; /* 0 without a file */
	__u64 start, page; /* its address, and the page of the file that lies there */
};

/* The mount is part of the key, because a container's root may go away with the container. */
static __always_inline __u64 key_of_file(const struct file *file)
{
	const struct inode *inode = file->f_inode;

	return mix(mix(mix((__u64)BPF_CORE_READ(file, f_path.mnt), inode->i_ino),
		       (__u64)inode->i_size),
		   modification_seconds(inode) << 32 ^ change_time_nanoseconds(inode));
}

static __always_inline __u64 key_of_runtime(const struct file *file)
{
	const struct inode *inode = file->f_inode;

	return runtime_key((__u64)inode->i_size, modification_seconds(inode));
}

/* For bpf_find_vma(). Code without a file is generated code, whose names can be found only while
 * its process lives. */
static long describe_mapping(struct task_struct *task, struct vm_area_struct *mapping,
			     struct mapped *out)
{
	const struct file *file = mapping->vm_file;

	if (file)
		*out = (struct mapped){ key_of_file(file), key_of_runtime(file), mapping->vm_start,
					mapping->vm_pgoff };
	else
		out->code_key = (__u64)task->tgid + 1;
	return 0;
}
