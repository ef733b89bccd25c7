package device

import "golang.org/x/sys/windows"

// systemHas reports whether the system would grant size more bytes.
func systemHas(size int64) bool {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err == nil && windows.VirtualFree(address, 0, windows.MEM_RELEASE) == nil
}
