// Package fault has the ways in which a request to the API server goes wrong. Explore, the chaos run and the
// differential test all use them.
package fault

import (
	"errors"
	"io"
	"net/http"
	"strings"
)

// Fault answers a request. It may pass that on to next.
type Fault func(req *http.Request, next http.RoundTripper) (*http.Response, error)

// Transport is a function as an http.RoundTripper.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) { return t(req) }

// HangUp neither passes the request on nor answers it.
func HangUp(*http.Request, http.RoundTripper) (*http.Response, error) {
	return nil, errors.New("the test has cut the connection")
}

// Fail answers with an internal error, and does not pass the request on.
func Fail(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
	return answer(req, http.StatusInternalServerError), nil
}

// TimeOut answers with a timeout, and does not pass the request on.
func TimeOut(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
	return answer(req, http.StatusGatewayTimeout), nil
}

// LoseReply lets a write take effect, and then answers as the other fault does.
func LoseReply(then Fault) Fault {
	return func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method != http.MethodGet {
			if resp, err := next.RoundTrip(req); err == nil {
				_ = resp.Body.Close() // Nobody hears of it.
			}
		}
		return then(req, next)
	}
}

func answer(req *http.Request, code int) *http.Response {
	return &http.Response{
		Request: req, StatusCode: code, Header: http.Header{"Content-Type": {"text/plain"}},
		Body: io.NopCloser(strings.NewReader("the test has made this request fail")),
	}
}
