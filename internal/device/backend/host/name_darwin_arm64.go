package host

import "golang.org/x/sys/unix"

func processorName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string")
	return name
}
