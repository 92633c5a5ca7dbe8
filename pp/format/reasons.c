#include "pp/format/reasons.h"

#define KERNEL_ADVICE \
	"collect as root or with CAP_SYSLOG, with the sysctl kernel.kptr_restrict below 2"

const char *image_without_code(const struct db_image *image)
{
	switch (image->kind) {
	case DB_IMAGE_ELF:
	case DB_IMAGE_KERNEL:
	case DB_IMAGE_MODULE:
		return NULL;
	case DB_IMAGE_VDSO:
		return image->id ? NULL : "no copy of this vDSO was kept";
	case DB_IMAGE_JIT:
		return image->id ? NULL : "this code was generated at run time, and has no file";
	case DB_IMAGE_BPF:
		return "the code of BPF programs is not kept; 'bpftool prog dump jited' shows it";
	case DB_IMAGE_LANGUAGE:
		return "interpreted code has no instructions; --frames native shows the interpreter's";
	case DB_IMAGE_UNREAD:
		return "the file was gone, changed or unreadable by the time it was looked at, or is another machine's";
	default:
		return "no known mapping held these addresses";
	}
}

const char *image_without_lines(const struct db_image *image)
{
	switch (image->kind) {
	case DB_IMAGE_ELF:
		return "no line information: build with -g, install the debug package, use --debug-dir, or set DEBUGINFOD_URLS";
	case DB_IMAGE_KERNEL:
		return "no line information: install the kernel's debug package, use --vmlinux, or set DEBUGINFOD_URLS";
	case DB_IMAGE_MODULE:
		return "no line information: install the kernel's debug package, or name the directory of a .ko built with -g with --debug-dir";
	case DB_IMAGE_JIT:
		return "no line information: only a jitdump has any, as from node --perf-prof";
	case DB_IMAGE_LANGUAGE:
		return "no line information: these frames could not be read from the interpreter";
	default:
		return "no line information";
	}
}

const char *image_without_names(const struct db_image *image)
{
	switch (image->kind) {
	case DB_IMAGE_ELF:
		return image->flags & DB_IMAGE_ALL_SYMBOLS
			       ? NULL
			       : "install its debug package, use --debug-dir, or set DEBUGINFOD_URLS; failing that, --split-unnamed shows each function's offset";
	case DB_IMAGE_KERNEL:
		return image->flags & DB_IMAGE_NAMES_MISSING ? KERNEL_ADVICE : NULL;
	case DB_IMAGE_MODULE:
		return image->flags & DB_IMAGE_NAMES_MISSING
			       ? "name the directory of its .ko with --debug-dir, or " KERNEL_ADVICE
			       : NULL;
	case DB_IMAGE_BPF:
		return "the program was gone before it could be named, or the sysctl net.core.bpf_jit_kallsyms is 0";
	case DB_IMAGE_JIT:
		return "run node with --perf-basic-prof or --perf-prof, and java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit; other runtimes need an option that writes a perf map or a jitdump";
	case DB_IMAGE_VDSO:
		return "the kernel's debug package has them; failing that, --split-unnamed shows each function's offset";
	case DB_IMAGE_LANGUAGE:
		return "the functions were gone before their names could be read; --frames native shows the interpreter's own code";
	case DB_IMAGE_UNREAD:
		return image_without_code(image);
	default:
		return NULL;
	}
}
