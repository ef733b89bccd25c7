package ir

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/tilego/tilego/internal/diag"
)

// Verify checks that every op of f follows its type rule and that every value is defined once, before its uses.
func Verify(f *Func) error {
	f.MustBeWhole()
	v := verifier{defined: make([]bool, f.numValues), visible: make([]*Value, f.numValues)}
	return v.block(f.Body, diag.Pos{})
}

type verifier struct {
	defined []bool
	visible []*Value
}

func (v *verifier) block(b *Block, pos diag.Pos) error {
	if err := v.define(b.Params, nil, pos); err != nil {
		return err
	}
	for _, op := range b.Ops {
		if err := v.use(op.Args, op.Code.String(), op.Pos); err != nil {
			return err
		}
		for _, inner := range op.Blocks {
			if err := v.block(inner, op.Pos); err != nil {
				return err
			}
		}
		if err := first(Check(op), v.define(op.Results, op, op.Pos)); err != nil {
			return err
		}
	}
	err := v.use(b.Yields, "yield", pos)
	v.hide(b.Params)
	for _, op := range b.Ops {
		v.hide(op.Results)
	}
	return err
}

func (v *verifier) define(values []*Value, def *Op, pos diag.Pos) error {
	for _, value := range values {
		switch {
		case value.ID >= len(v.defined) || v.defined[value.ID] || value.Def != def:
			return diag.Errorf(pos, "value %d is defined twice, or belongs to another op or function", value.ID)
		case value.Type.Elem == View && !value.Is(OpView):
			return diag.Errorf(pos, "a view must be the result of a view op")
		}
		if err := checkType(value.Type); err != nil {
			return diag.Errorf(pos, "%v", err)
		}
		v.defined[value.ID], v.visible[value.ID] = true, value
	}
	return nil
}

func (v *verifier) use(values []*Value, user string, pos diag.Pos) error {
	for i, value := range values {
		if value == nil || value.ID >= len(v.visible) || v.visible[value.ID] != value {
			return diag.Errorf(pos, "%s: operand %d is not defined here", user, i)
		}
	}
	return nil
}

func (v *verifier) hide(values []*Value) {
	for _, value := range values {
		v.visible[value.ID] = nil
	}
}

// Check applies the type rule of one op, without looking at the ops in its blocks.
func Check(op *Op) error {
	info := &ops[op.Code]
	err := checkForm(op, info)
	if err == nil && info.check != nil {
		err = info.check(op)
	}
	if err != nil {
		return diag.Errorf(op.Pos, "%v: %v", op.Code, err)
	}
	return nil
}

func checkForm(op *Op, info *opInfo) error {
	switch {
	case op.Code == OpInvalid:
		return errors.New("no such op")
	case len(op.Args) < info.args || len(op.Args) > info.args && !info.variadic:
		return fmt.Errorf("has %d operands, want %d", len(op.Args), info.args)
	case len(op.Results) != info.results && info.results != anyNumber:
		return fmt.Errorf("has %d results, want %d", len(op.Results), info.results)
	case len(op.Blocks) != info.blocks:
		return fmt.Errorf("has %d blocks, want %d", len(op.Blocks), info.blocks)
	case op.Flags&^info.flags != 0:
		return fmt.Errorf("does not take the flags%v", op.Flags&^info.flags)
	case !attrSuits(op, info):
		return fmt.Errorf("has an attribute of type %T, want %T", op.Attr, info.attr)
	}
	for i, arg := range op.Args {
		if arg.Type.Elem == View && (i > 0 || op.Code != OpViewLoad && op.Code != OpViewStore) {
			return errors.New("cannot take a view")
		}
	}
	for _, result := range op.Results {
		if err := checkType(result.Type); err != nil {
			return err
		}
	}
	return nil
}

func attrSuits(op *Op, info *opInfo) bool {
	if op.Code == OpIntrinsic {
		_, ok := op.Attr.(Intrinsic)
		return ok
	}
	return reflect.TypeOf(op.Attr) == reflect.TypeOf(info.attr) || op.Attr == nil && info.attr == Axes(0)
}

func checkType(t Type) error {
	if addresses := t.Elem == Ptr || t.Elem == View; t.Elem == Invalid || addresses != (t.Pointee != Invalid) || t.Pointee == View {
		return fmt.Errorf("%v is no type", t)
	}
	if !t.Shape.Valid() {
		return fmt.Errorf("shape %v is empty, or has more than %d axes or %d elements", t.Shape, MaxRank, MaxElements)
	}
	return nil
}

func (f Flags) String() string {
	text := ""
	for bit, name := range flagNames {
		if f>>bit&1 != 0 {
			text += " " + name
		}
	}
	return text
}
