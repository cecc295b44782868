package nearest

import "testing"

func TestName(t *testing.T) {
	names := []string{"name", "chunk", "workers", "max_failed", "if", "path"}
	for wrong, want := range map[string]string{
		"chunk_size": "chunk", "maxFailed": "max_failed", "worker": "workers", "nema": "name",
		"IF": "if", "id": "", "totals": "", "": "",
	} {
		if got := Name(wrong, names); got != want {
			t.Errorf("Name(%q) = %q, want %q", wrong, got, want)
		}
	}
}
