package record

import (
	"cmp"
	"errors"
	"math"
	"math/bits"

	"github.com/cockroachdb/apd/v3"
)

// Each operation tries 64 bits first, and is exact at any length through apd's integers.

var (
	errDivisionByZero = errors.New("division by zero")

	// A quotient has the 34 digits of IEEE 754's decimal128.
	division = apd.BaseContext.WithPrecision(34)
)

// Add returns d + e, with the larger of their scales.
func (d Decimal) Add(e Decimal) Decimal {
	if a, b, exp, ok := alignShort(d, e); ok {
		if sum := a + b; (sum > a) == (b > 0) {
			return Decimal{coeff: sum, exp: exp}
		}
	}
	a, b, exp := alignLong(d, e)
	return fromLong(apd.NewWithBigInt(a.Add(a, b), exp))
}

// Sub returns d - e, with the larger of their scales.
func (d Decimal) Sub(e Decimal) Decimal { return d.Add(e.Mul(Decimal{coeff: -1})) }

// Mul returns d × e, with the sum of their scales.
func (d Decimal) Mul(e Decimal) Decimal {
	exp := -int32(d.Scale() + e.Scale())
	if d.long == nil && e.long == nil {
		if product, ok := multiply(d.coeff, e.coeff); ok {
			return Decimal{coeff: product, exp: exp}
		}
	}
	a := d.units(d.Scale())
	return fromLong(apd.NewWithBigInt(a.Mul(a, e.units(e.Scale())), exp))
}

// Div returns d ÷ e to 34 significant digits, without more trailing zeros than
// d has: 7 ÷ 2 is 3.5 and 10.00 ÷ 2 is 5.00. It fails if e is zero.
func (d Decimal) Div(e Decimal) (Decimal, error) {
	if e.Sign() == 0 {
		return Decimal{}, errDivisionByZero
	}
	// A long dividend gets room for all its digits: dividing it by 1 must not round it.
	context := division
	if digits := uint32(d.toLong().NumDigits()); d.long != nil && digits > division.Precision/2 {
		context = division.WithPrecision(digits + division.Precision/2)
	}
	var long apd.Decimal
	if _, err := context.Quo(&long, d.toLong(), e.toLong()); err != nil {
		return Decimal{}, err
	}
	long.Reduce(&long)
	quotient := fromLong(&long)
	return quotient.Round(max(quotient.Scale(), d.Scale()-e.Scale(), 0)), nil
}

// Rem returns the remainder of d ÷ e, with d's sign. It fails if e is zero.
func (d Decimal) Rem(e Decimal) (Decimal, error) {
	if e.Sign() == 0 {
		return Decimal{}, errDivisionByZero
	}
	a, b, exp := alignLong(d, e)
	return fromLong(apd.NewWithBigInt(a.Rem(a, b), exp)), nil
}

// Round returns d with exactly scale digits after the point. Halves go away from zero.
func (d Decimal) Round(scale int) Decimal {
	extra := d.Scale() - scale
	switch {
	case extra == 0:
		return d
	case extra < 0:
		return d.Add(Decimal{exp: -int32(scale)})
	case d.long == nil && extra <= shortDigits:
		unit := powersOfTen[extra]
		rounded := d.coeff / unit
		if 2*magnitude(d.coeff%unit) >= uint64(unit) {
			rounded += int64(d.Sign())
		}
		return Decimal{coeff: rounded, exp: -int32(scale)}
	}
	var rounded, rest apd.BigInt
	unit := longPowerOfTen(extra)
	rounded.QuoRem(d.units(d.Scale()), unit, &rest)
	if rest.Add(&rest, &rest).CmpAbs(unit) >= 0 {
		rounded.Add(&rounded, apd.NewBigInt(int64(d.Sign())))
	}
	return fromLong(apd.NewWithBigInt(&rounded, -int32(scale)))
}

// Cmp returns -1, 0 or +1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int {
	if a, b, _, ok := alignShort(d, e); ok {
		return cmp.Compare(a, b)
	}
	return d.toLong().Cmp(e.toLong())
}

// Sign returns -1, 0 or +1 as d is negative, zero or positive.
func (d Decimal) Sign() int {
	if d.long != nil {
		return d.long.Sign()
	}
	return cmp.Compare(d.coeff, 0)
}

var powersOfTen = [shortDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

func longPowerOfTen(n int) *apd.BigInt {
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

func alignShort(d, e Decimal) (a, b int64, exp int32, ok bool) {
	switch gap := d.exp - e.exp; {
	case d.long != nil || e.long != nil || gap > shortDigits || gap < -shortDigits:
		return 0, 0, 0, false
	case gap >= 0:
		a, ok = multiply(d.coeff, powersOfTen[gap])
		return a, e.coeff, e.exp, ok
	default:
		b, ok = multiply(e.coeff, powersOfTen[-gap])
		return d.coeff, b, d.exp, ok
	}
}

func alignLong(d, e Decimal) (a, b *apd.BigInt, exp int32) {
	scale := max(d.Scale(), e.Scale())
	return d.units(scale), e.units(scale), -int32(scale)
}

// units returns d as a new, signed count of the last place of scale, which is not below d's own.
func (d Decimal) units(scale int) *apd.BigInt {
	long := d.toLong()
	n := new(apd.BigInt).Mul(&long.Coeff, longPowerOfTen(scale-d.Scale()))
	if long.Sign() < 0 {
		n.Neg(n)
	}
	return n
}
