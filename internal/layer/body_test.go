package layer_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ramjet/ramjet/internal/layer"
)

func TestDiscardReadsOnlyWhatIsNear(t *testing.T) {
	const bound = 256 << 10
	for _, tt := range []struct{ size, declared, read int }{
		{bound, bound, bound}, {bound + 1, bound + 1, 0}, {2 * bound, -1, bound},
	} {
		synctest.Test(t, func(t *testing.T) {
			content := strings.NewReader(strings.Repeat("x", tt.size))
			layer.Discard(&http.Response{Body: io.NopCloser(content), ContentLength: int64(tt.declared)})
			if read := tt.size - content.Len(); read != tt.read {
				t.Errorf("%+v: read %d", tt, read)
			}
		})
	}
}
