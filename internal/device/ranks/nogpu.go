//go:build tilego_nogpu

package ranks

import (
	"context"
	"errors"
)

func refuse(context.Context, *Group) error {
	return errors.New("this program was built with the tag tilego_nogpu, and so cannot load NCCL or MPI")
}

func (Place) connectMPI(ctx context.Context, g *Group) error  { return refuse(ctx, g) }
func (Place) connectNCCL(ctx context.Context, g *Group) error { return refuse(ctx, g) }
func localNCCL() connector                                    { return refuse }
