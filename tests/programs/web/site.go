// Serves compressed JSON on the port that it is given.
package main

import (
	"compress/gzip"
	"encoding/json"
	"net/http"
	"os"
	"strconv"
)

func serve(out http.ResponseWriter, _ *http.Request) {
	rows := map[string][]int{}
	for i := 0; i < 300; i++ {
		key := strconv.Itoa(i % 40)
		rows[key] = append(rows[key], i*i)
	}
	packed := gzip.NewWriter(out)
	json.NewEncoder(packed).Encode(rows)
	packed.Close()
}

func main() {
	http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve))
}
