package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/tranche/tranche/record"
)

func (c *compiler) unary(t *ast.UnaryNode) *node {
	operand := c.compile(&t.Node)
	n := over(operand)
	if t.Operator == "not" || t.Operator == "!" {
		holds := c.condition(operand)
		return n.testing(func(f frame) (bool, error) {
			ok, err := holds(f)
			return !ok, err
		})
	}
	n.neverBool = true
	n.eval = func(f frame) (record.Value, error) {
		v, err := operand.eval(f)
		switch {
		case err == nil && !isNumber(v):
			return v, operand.wrongKind(v, t.Operator, aNumber)
		case t.Operator == "-":
			return negate(v), err
		}
		return v, err
	}
	return n
}

func (c *compiler) binary(t *ast.BinaryNode) *node {
	left, right := c.compile(&t.Left), c.compile(&t.Right)
	switch op := t.Operator; op {
	case "and", "&&":
		return c.logical(left, right, false)
	case "or", "||":
		return c.logical(left, right, true)
	case "??":
		return coalesce(left, right)
	case "==", "!=":
		c.checkWord(t.Left, t.Right)
		c.checkWord(t.Right, t.Left)
		return equality(left, right, op == "==")
	case "<", "<=", ">", ">=":
		return ordering(left, right, op)
	case "in":
		return membership(left, right)
	case "..":
		return c.span(left, right)
	case "contains":
		return textTest(left, right, op, strings.Contains)
	case "startsWith":
		return textTest(left, right, op, strings.HasPrefix)
	case "endsWith":
		return textTest(left, right, op, strings.HasSuffix)
	case "matches":
		return c.apply(t, matches, []*node{left, right})
	default:
		return arithmetic(left, right, op)
	}
}

// logical compiles and and or, which stop at a left side that is decisive.
func (c *compiler) logical(left, right *node, decisive bool) *node {
	first, second := c.condition(left), c.condition(right)
	return over(left, right).testing(func(f frame) (bool, error) {
		if ok, err := first(f); err != nil || ok == decisive {
			return ok, err
		}
		return second(f)
	})
}

func coalesce(left, right *node) *node {
	n := over(left, right)
	n.field, n.advice = left.field, left.advice
	n.eval = func(f frame) (record.Value, error) {
		if v, err := left.eval(f); err != nil || !v.IsNull() {
			return v, err
		}
		return right.eval(f)
	}
	return n
}

func textTest(left, right *node, op string, holds func(a, b string) bool) *node {
	return over(left, right).testing(func(f frame) (bool, error) {
		a, b, err := both(f, left, right)
		switch {
		case err != nil:
			return false, err
		case a.Kind() == record.KindList && op == "contains":
			return false, left.fail("contains needs text, not a list; write ITEM in LIST")
		case a.Kind() != record.KindText:
			return false, left.wrongKind(a, op, aText)
		case b.Kind() != record.KindText:
			return false, right.wrongKind(b, op, aText)
		}
		return holds(a.Text(), b.Text()), nil
	})
}
