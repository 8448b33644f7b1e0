package files_test

import (
	"fmt"
	"log"
	"net/http/httptest"
	"testing/fstest"

	"github.com/ramjet/ramjet"
	"github.com/ramjet/ramjet/files"
)

func ExampleDir() {
	assets, err := files.Dir("testdata/site", &files.Options{CacheControl: "max-age=3600"})
	if err != nil {
		log.Fatal(err)
	}
	defer assets.Close()
	r := ramjet.NewRouter()
	r.GET("/assets/{path...}", assets.Serve)

	for _, path := range []string{"/assets/app.css", "/assets/.env"} {
		w := httptest.NewRecorder()
		r.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 body { margin: 0 }
	// 404 Not Found
}

// A single-page app gets its index page for every path that it routes itself.
func ExampleFS() {
	built := fstest.MapFS{"index.html": {Data: []byte("the app\n")}} // or an embed.FS, through fs.Sub
	app, err := files.FS(built, &files.Options{SPA: true})
	if err != nil {
		log.Fatal(err)
	}
	r := ramjet.NewRouter()
	r.GET("/{path...}", app.Serve)

	for _, path := range []string{"/users/7", "/missing.js"} {
		w := httptest.NewRecorder()
		r.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 the app
	// 404 Not Found
}

func ExampleServer_ServeFile() {
	reports, err := files.FS(fstest.MapFS{"2026.csv": {Data: []byte("month,total\n")}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	r := ramjet.NewRouter()
	r.GET("/reports/{year}", func(c *ramjet.Context) error {
		c.Attachment("report " + c.Param("year") + ".csv")
		return reports.ServeFile(c, c.Param("year")+".csv")
	})

	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest("GET", "/reports/2026", nil))
	fmt.Println(w.Header().Get("Content-Disposition"))
	fmt.Print(w.Body)
	// Output:
	// attachment; filename="report 2026.csv"
	// month,total
}
