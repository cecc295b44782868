package bind_test

import (
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tranche/tranche/internal/bind"
	"github.com/tranche/tranche/internal/format/jsonl"
	"github.com/tranche/tranche/record"
)

func binder[T any](t *testing.T) *bind.Binder[T] {
	t.Helper()
	b, err := bind.For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func from[T any](t *testing.T, json string) (T, error) {
	t.Helper()
	v, err := jsonl.ParseValue(json)
	if err != nil {
		t.Fatal(err)
	}
	return binder[T](t).FromRecord(v.Record())
}

// failure returns why json does not bind to a struct whose one field V is a T.
func failure[T any](t *testing.T, json string) error {
	t.Helper()
	_, err := from[struct{ V T }](t, json)
	return err
}

func unbound[T any]() error {
	_, err := bind.For[T]()
	return err
}

func wantErrors(t *testing.T, all map[string]error) {
	t.Helper()
	for want, err := range all {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

type audit struct{ At time.Time }

type item struct{ Qty int8 }

type order struct {
	OrderID uint64
	audit
	Price  record.Decimal
	Weight float32
	Paid   bool
	Note   *string
	Count  *int
	Items  []item
	Tags   map[string]int
	Host   netip.Addr
	Blob   []byte
	Extra  any
}

func TestAStructComesBackFromJSONAndFromCells(t *testing.T) {
	want := order{
		math.MaxUint64, audit{time.Date(2025, 4, 3, 14, 30, 0, 0, time.UTC)}, record.NewDecimal(1990, 2), 0.1, true,
		new(""), nil, []item{{1}, {-2}}, map[string]int{"b": 2, "a": 1}, netip.MustParseAddr("192.0.2.1"), []byte{0, 255}, "x",
	}
	const json = `{"order_id":18446744073709551615,"at":"2025-04-03T14:30:00Z","price":19.90,"weight":0.1,"paid":true,` +
		`"note":"","count":null,"items":[{"qty":1},{"qty":-2}],"tags":{"a":1,"b":2},"host":"192.0.2.1","blob":"AP8=","extra":"x"}`
	b := binder[order](t)
	r, err := b.ToRecord(want)
	if err != nil || r.String() != json {
		t.Fatalf("got %v (%v)", r, err)
	}
	parsed, _ := jsonl.ParseValue(json)
	cells := new(record.Record)
	for name, v := range r.All() {
		cells.Set(name, record.Text(v.String()))
	}
	for _, r := range []*record.Record{r, parsed.Record(), cells} {
		if got, err := b.FromRecord(r); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v: got %+v (%v)", r, got, err)
		}
	}
}

func TestFieldNames(t *testing.T) {
	type named struct {
		HTTPStatus, ItemIDs, Line2 string
		Both                       string `tranche:"ours" json:"unused"`
		JSON                       string `json:"theirs,omitempty"`
		Unnamed                    string `json:",omitempty"`
		Skipped                    func() `tranche:"-"`
		_                          int
	}
	want := []string{"http_status", "item_ids", "line2", "ours", "theirs", "unnamed"}
	if got := binder[*named](t).Names(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	got, err := from[*named](t, `{"other":1,"HTTP Status":200,"Ours":"folded","ours":"own"}`)
	if err != nil || got.HTTPStatus != "200" || got.Both != "own" {
		t.Errorf("got %+v (%v)", got, err)
	}
}

func TestScalarsAndMaps(t *testing.T) {
	if got, err := from[int](t, `{"line":"7"}`); err != nil || got != 7 {
		t.Errorf("got %v (%v)", got, err)
	}
	if r, err := binder[int](t).ToRecord(7); err != nil || r.String() != `{"value":7}` {
		t.Errorf("got %v (%v)", r, err)
	}
	want := map[string]any{"n": int64(1), "list": []any{record.NewDecimal(150, 2), nil}, "in": map[string]any{"ok": true}}
	if got, err := from[map[string]any](t, `{"n":1,"list":[1.50,null],"in":{"ok":true}}`); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v (%v)", got, err)
	}
	if r, err := binder[map[string]any](t).ToRecord(want); err != nil || r.String() != `{"in":{"ok":true},"list":[1.50,null],"n":1}` {
		t.Errorf("got %v (%v)", r, err)
	}
}

func TestAValueThatDoesNotFitNamesItsField(t *testing.T) {
	_, wide := from[string](t, `{"a":1,"b":2}`)
	wantErrors(t, map[string]error{
		"v: the value is missing; make the field a pointer": failure[int](t, `{}`),
		`v: item 2: qty: "128" does not fit int8`:           failure[[]item](t, `{"v":[{"qty":1},{"qty":128}]}`),
		`v: "9223372036854775808" does not fit int64`:       failure[int64](t, `{"v":9223372036854775808}`),
		`v: "-1" does not fit uint`:                         failure[uint](t, `{"v":-1}`),
		`v: "1.5" is not an int`:                            failure[int](t, `{"v":1.5}`),
		`v: "1e39" does not fit float32`:                    failure[float32](t, `{"v":"1e39"}`),
		"v: a list of 1 does not fit [2]int":                failure[[2]int](t, `{"v":[1]}`),
		`v: "x" is not a list`:                              failure[[]int](t, `{"v":"x"}`),
		`v: "x" is not a netip.Addr`:                        failure[netip.Addr](t, `{"v":"x"}`),
		`v: "!" is not base64`:                              failure[[]byte](t, `{"v":"!"}`),
		`v: both "V" and "v_" could be meant`:               failure[int](t, `{"V":1,"v_":2}`),
		"string holds one field, and the record has 2":      wide,
	})
}

func TestATypeThatCannotHoldARecordIsRefused(t *testing.T) {
	wantErrors(t, map[string]error{
		`C: no field can be a chan int; the tag tranche:"-"`: unbound[struct{ C chan int }](),
		"are not strings":       unbound[map[int]int](),
		"no exported field":     unbound[struct{ _ int }](),
		"an embedded pointer":   unbound[struct{ *item }](),
		`"user_id" is repeated`: unbound[struct{ UserID, UserId int }](),
	})
}

func TestNilAndEndlessValuesAreErrors(t *testing.T) {
	type node struct{ Next *node }
	ring, self := new(node), map[string]any{}
	ring.Next, self["self"] = ring, self
	_, nilStruct := binder[*node](t).ToRecord(nil)
	_, nilRecord := binder[*record.Record](t).ToRecord(nil)
	_, endless := binder[*node](t).ToRecord(ring)
	_, endlessMap := binder[map[string]any](t).ToRecord(self)
	wantErrors(t, map[string]error{"the record is nil": nilStruct, "contain themselves": endless})
	wantErrors(t, map[string]error{"the record is nil": nilRecord, "contain themselves": endlessMap})
}

func TestOnlyAPointerFieldMayLackItsColumn(t *testing.T) {
	b := binder[struct {
		ID   int
		Note *string
	}](t)
	if err := b.CheckColumns([]string{"Id", "other"}); err != nil {
		t.Error(err)
	}
	wantErrors(t, map[string]error{
		`there is no column "id"; the columns are "note"`:   b.CheckColumns([]string{"note"}),
		`int holds one field, and the columns are "a", "b"`: binder[int](t).CheckColumns([]string{"a", "b"}),
	})
}
