package origin

import "testing"

func TestCheck(t *testing.T) {
	for pattern, valid := range map[string]bool{
		"*": true, "null": true, "https://a.test": true, "http://a.test:8080": true, "https://*.a.test": true, "http://[::1]:3000": true,
		"": false, "a.test": false, "*.a.test": false, "https://a.test/": false, "https://*": false, "https://*a.test": false,
		"https://a.*.test": false, "https://a.test:*": false, "https://user@a.test": false, "https://a.test?x": false,
	} {
		if err := Check(pattern); (err == nil) != valid {
			t.Errorf("%q: got %v", pattern, err)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, tt := range []struct {
		pattern, origin string
		want            bool
	}{
		{"*", "null", true},
		{"null", "null", true},
		{"https://A.test", "https://a.test", true},
		{"https://a.test:443", "https://a.test", true},
		{"http://a.test", "http://a.test:80", true},
		{"https://*.a.test", "https://b.c.a.test", true},
		{"https://a.test", "http://a.test", false},
		{"https://a.test", "https://a.test:80", false},
		{"https://a.test", "https://a.test.b.test", false},
		{"https://a.test", "", false},
		{"https://*.a.test", "https://a.test", false},
		{"https://*.a.test", "https://.a.test", false},
		{"https://*.a.test", "https://ba.test", false},
		{"https://*.a.test", "https://b.test/.a.test", false},
		{"https://*.a.test", "https://b.a.test:8443", false},
	} {
		if Matches([]string{"https://other.test", tt.pattern}, tt.origin) != tt.want {
			t.Errorf("want %+v", tt)
		}
	}
}

func TestIsSame(t *testing.T) {
	for _, tt := range []struct {
		origin, host string
		secure, want bool
	}{
		{"https://a.test", "a.test", true, true},
		{"https://a.test", "A.test:443", true, true},
		{"https://a.test", "a.test", false, true},
		{"http://a.test:8080", "a.test:8080", false, true},
		{"http://a.test", "a.test", true, false},
		{"http://a.test:8081", "a.test:8080", false, false},
		{"https://b.a.test", "*.a.test", true, false},
		{"https://", "", true, false},
		{"null", "a.test", false, false},
	} {
		if IsSame(tt.origin, tt.host, tt.secure) != tt.want {
			t.Errorf("want %+v", tt)
		}
	}
}
