package native

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapCode(text []byte) ([]byte, error) {
	size := uintptr(len(text))
	address, err := windows.VirtualAlloc(0, size, windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	memory := unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
	copy(memory, text)
	if err := windows.VirtualProtect(address, size, windows.PAGE_EXECUTE_READ, new(uint32)); err != nil {
		return nil, errors.Join(err, unmapCode(memory))
	}
	flush := windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")
	if ok, _, err := flush.Call(uintptr(windows.CurrentProcess()), address, size); ok == 0 {
		return nil, errors.Join(err, unmapCode(memory))
	}
	return memory, nil
}

func unmapCode(memory []byte) error {
	return windows.VirtualFree(uintptr(unsafe.Pointer(&memory[0])), 0, windows.MEM_RELEASE)
}
