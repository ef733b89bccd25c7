//go:build !unix && !windows

package native

import "errors"

func mapCode([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }

func unmapCode([]byte) error { return errors.ErrUnsupported }
