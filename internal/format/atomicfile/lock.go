package atomicfile

import (
	"context"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/rogpeppe/go-internal/robustio"
)

// lock waits until it holds the lock file at path, which exists only while somebody wants it. The system drops the lock
// of a process that dies.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	type outcome struct {
		file *lockedfile.File
		err  error
	}
	acquired := make(chan outcome)
	go func() { // the system's wait cannot be interrupted
		file, err := acquire(path)
		select {
		case acquired <- outcome{file, err}:
		case <-ctx.Done():
			if err == nil {
				release(file)
			}
		}
	}()
	select {
	case got := <-acquired:
		return func() { release(got.file) }, got.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func acquire(path string) (*lockedfile.File, error) {
	for retries := 20; ; {
		file, err := lockedfile.Edit(path)
		if robustio.IsEphemeralError(err) && retries > 0 { // Windows opens no file that is being removed
			retries--
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if err != nil {
			return nil, err
		}
		held, err := file.Stat()
		if err != nil {
			_ = file.Close()
			return nil, err
		}
		// The last holder may have removed the file while we waited, and a lock on that one keeps nobody out.
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return file, nil
		}
		_ = file.Close()
	}
}

// release removes the file before it unlocks it. Windows refuses to remove a file that anybody has open, so there the last
// to close it removes it.
func release(file *lockedfile.File) {
	err := os.Remove(file.Name())
	_ = file.Close()
	if err != nil && !os.IsNotExist(err) {
		_ = os.Remove(file.Name())
	}
}
