package native

import "golang.org/x/sys/unix"

func processorName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}

// cacheSize returns the bytes of a fast core's data cache at a level, or 0. Several cores share the second.
func cacheSize(level int) int {
	number := func(name string) int {
		n, _ := unix.SysctlUint32("hw.perflevel0." + name)
		return int(n)
	}
	if level == 1 {
		return number("l1dcachesize")
	}
	return number("l2cachesize") / max(number("cpusperl2"), 1)
}
