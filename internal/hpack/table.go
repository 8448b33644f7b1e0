// Package hpack compresses and decompresses header fields (RFC 7541). It does no
// I/O. A connection has one Encoder and one Decoder, neither safe for concurrent
// use, and blocks must pass through them in the order that they have on the wire.
package hpack

// DefaultTableSize is the size of a dynamic table until a setting changes it.
const DefaultTableSize = 4096

// entryOverhead is added to the size of each field (RFC 7541, 4.1).
const entryOverhead = 32

// static is the table of RFC 7541, appendix A, from index 1.
var static = [...]struct{ name, value string }{
	{}, {":authority", ""}, {":method", "GET"}, {":method", "POST"}, {":path", "/"}, {":path", "/index.html"},
	{":scheme", "http"}, {":scheme", "https"}, {":status", "200"}, {":status", "204"}, {":status", "206"},
	{":status", "304"}, {":status", "400"}, {":status", "404"}, {":status", "500"}, {"accept-charset", ""},
	{"accept-encoding", "gzip, deflate"}, {"accept-language", ""}, {"accept-ranges", ""}, {"accept", ""},
	{"access-control-allow-origin", ""}, {"age", ""}, {"allow", ""}, {"authorization", ""}, {"cache-control", ""},
	{"content-disposition", ""}, {"content-encoding", ""}, {"content-language", ""}, {"content-length", ""},
	{"content-location", ""}, {"content-range", ""}, {"content-type", ""}, {"cookie", ""}, {"date", ""},
	{"etag", ""}, {"expect", ""}, {"expires", ""}, {"from", ""}, {"host", ""}, {"if-match", ""},
	{"if-modified-since", ""}, {"if-none-match", ""}, {"if-range", ""}, {"if-unmodified-since", ""},
	{"last-modified", ""}, {"link", ""}, {"location", ""}, {"max-forwards", ""}, {"proxy-authenticate", ""},
	{"proxy-authorization", ""}, {"range", ""}, {"referer", ""}, {"refresh", ""}, {"retry-after", ""},
	{"server", ""}, {"set-cookie", ""}, {"strict-transport-security", ""}, {"transfer-encoding", ""},
	{"user-agent", ""}, {"vary", ""}, {"via", ""}, {"www-authenticate", ""},
}

// An entry is a field in a table: text[start:split] is its name, and the value
// runs on to end.
type entry struct {
	start, split, end uint32
	tag               Tag
}

// A table is a dynamic table. Its slices grow at the end and are moved down when
// mostly evicted, so they stay within a small multiple of its size.
type table struct {
	text     []byte
	entries  []entry // oldest first; those before first are evicted
	first    int
	added    uint64 // how many there have ever been
	size     int
	capacity int
}

// get returns the entry that is age places from the newest, or nil.
func (t *table) get(age uint64) *entry {
	if age >= uint64(len(t.entries)-t.first) {
		return nil
	}
	return &t.entries[len(t.entries)-1-int(age)]
}

func (t *table) setCapacity(capacity int) {
	t.capacity = capacity
	t.evictTo(capacity)
}

func (t *table) evictTo(size int) {
	for t.size > max(size, 0) {
		e := t.entries[t.first]
		t.size -= int(e.end-e.start) + entryOverhead
		t.first++
	}
}

// add inserts a field, which must not lie in t.text (RFC 7541, 4.4).
func (t *table) add(name, value string, tag Tag) {
	size := len(name) + len(value) + entryOverhead
	if t.evictTo(t.capacity - size); size > t.capacity {
		return
	}
	if len(t.text)+len(t.entries)*entryOverhead > 2*t.capacity {
		t.compact()
	}
	start := len(t.text)
	t.text = append(append(t.text, name...), value...)
	t.entries = append(t.entries, entry{uint32(start), uint32(start + len(name)), uint32(len(t.text)), tag})
	t.size += size
	t.added++
}

func (t *table) compact() {
	shift := uint32(len(t.text))
	if t.first < len(t.entries) {
		shift = t.entries[t.first].start
	}
	t.text = append(t.text[:0], t.text[shift:]...)
	t.entries, t.first = append(t.entries[:0], t.entries[t.first:]...), 0
	for i := range t.entries {
		e := &t.entries[i]
		e.start, e.split, e.end = e.start-shift, e.split-shift, e.end-shift
	}
}
