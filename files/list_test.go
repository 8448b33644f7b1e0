package files_test

import (
	"io/fs"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/files"
	st "github.com/ramjet/ramjet/internal/servertest"
)

func TestListing(t *testing.T) {
	checkSite(t, &files.Options{List: true}, append(missing("/.private/"),
		st.Call{Send: "GET /", Want: "home\n"},
		st.Call{Send: "GET /bare", Status: 301, WantHeader: lines("Location: ./bare/")},
		st.Call{Send: "GET /bare/", Status: 200, WantHeader: lines("Content-Type: text/html; charset=utf-8")},
	)...)
}

func listing(t *testing.T, fsys fs.FS, target string) string {
	r := ramjet.NewRouter()
	mount(t, r, "", fsys, &files.Options{List: true})
	return st.Start(t, st.Mode{Impl: st.Auto}, r).Caller().Do(st.Call{Send: "GET " + target, Status: 200}).Body
}

func TestListingLinksToWhatCanBeFetched(t *testing.T) {
	page := listing(t, fstest.MapFS{
		`<i>/"><b>&.txt`: {}, "<i>/javascript:x#?%": {}, "<i>/sub/a": {}, "<i>/.hidden": {}, `<i>/back\slash`: {},
		"<i>/pipe": {Mode: fs.ModeNamedPipe}, "<i>/link": {Mode: fs.ModeSymlink, Data: []byte("sub")},
	}, "/%3Ci%3E/")
	const want = `<h1>/&lt;i&gt;/</h1>
<ul>
<li><a href="../">../</a>
<li><a href="./%22%3E%3Cb%3E&amp;.txt">&#34;&gt;&lt;b&gt;&amp;.txt</a>
<li><a href="./javascript:x%23%3F%25">javascript:x#?%</a>
<li><a href="./sub/">sub/</a>
</ul>
`
	if !strings.HasSuffix(page, want) || strings.Contains(page, "<i>") {
		t.Errorf("got\n%s", page)
	}
}

func TestListingIsBounded(t *testing.T) {
	many := fstest.MapFS{}
	for i := range 10_001 {
		many[strconv.Itoa(i)] = new(fstest.MapFile)
	}
	if page := listing(t, many, "/"); strings.Count(page, "<li>") != 10_000 || !strings.Contains(page, "Only 10000") {
		t.Errorf("got %d names, and the end %q", strings.Count(page, "<li>"), page[len(page)-50:])
	}
}
