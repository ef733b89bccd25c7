package cuda

import (
	"fmt"

	"golang.org/x/sys/windows"
)

func openLibrary() (lookup func(symbol string) (uintptr, error), err error) {
	library, err := windows.LoadLibraryEx("nvcuda.dll", 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	if err != nil {
		return nil, fmt.Errorf("nvcuda.dll: %w", err)
	}
	return func(symbol string) (uintptr, error) { return windows.GetProcAddress(library, symbol) }, nil
}
