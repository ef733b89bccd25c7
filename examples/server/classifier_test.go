package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego/tilegotest"
)

// firstFeature returns a classifier whose scores are the first feature, 0 and 0.
func firstFeature(t *testing.T) *classifier {
	weights := make([]float32, features*classes)
	weights[0] = 1
	c, err := newClassifier(t.Context(), tilegotest.Open(t, ""), weights)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func post(ctx context.Context, c *classifier, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(body)))
	return w
}

func TestClientsThatHangUpSpoilNoOthers(t *testing.T) {
	c := firstFeature(t)
	var clients sync.WaitGroup
	for i := range 200 {
		clients.Go(func() {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			hangsUp := i%2 == 0
			if hangsUp {
				defer time.AfterFunc(time.Duration(i)*time.Microsecond, cancel).Stop()
			}
			rows, score := 1+i%maxRows, float64(i)/100
			w := post(ctx, c, "["+strings.Repeat("[0, 0, 0, 0], ", rows-1)+fmt.Sprintf("[%g, 1, 2, 3]]", score))
			if hangsUp && w.Code == http.StatusServiceUnavailable {
				return
			}
			var got [][classes]float64
			want := math.Exp(score) / (math.Exp(score) + 2)
			if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil || len(got) != rows || math.Abs(got[rows-1][0]-want) > 1e-5 {
				t.Errorf("request %d: got %d %s, want %d rows, the last starting with %g", i, w.Code, w.Body, rows, want)
			}
		})
	}
	clients.Wait()
}

func TestBadRequests(t *testing.T) {
	c := firstFeature(t)
	for _, body := range []string{"", "[]", "[[1, 2, 3]]", "[[1e300, 0, 0, 0]]", "[" + strings.Repeat("[0, 0, 0, 0], ", maxRows) + "[0, 0, 0, 0]]"} {
		if w := post(t.Context(), c, body); w.Code != http.StatusBadRequest {
			t.Errorf("%.40s: got %d %s", body, w.Code, w.Body)
		}
	}
}
