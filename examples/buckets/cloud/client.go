package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

var (
	// ErrNotFound says that a bucket is not there, or not visible yet.
	ErrNotFound = errors.New("the cloud has no such bucket")
	// ErrRefused says that the cloud did nothing.
	ErrRefused = errors.New("the cloud refused the request")
)

// Client calls a cloud. It never retries an order.
type Client struct {
	URL string
	// Timeout limits each call. Changes may take up to a minute longer.
	Timeout time.Duration
}

// Create orders a bucket. After any error but ErrRefused, the bucket may exist.
func (c Client) Create(ctx context.Context, order Order) (Bucket, error) {
	return call[Bucket](ctx, c, http.MethodPost, "/buckets", order)
}

// Get returns a visible bucket.
func (c Client) Get(ctx context.Context, id string) (Bucket, error) {
	return call[Bucket](ctx, c, http.MethodGet, path(id), nil)
}

// Search returns the visible buckets that have a tag.
func (c Client) Search(ctx context.Context, tag, value string) ([]Bucket, error) {
	return call[[]Bucket](ctx, c, http.MethodGet, "/buckets?"+url.Values{"tag": {tag}, "value": {value}}.Encode(), nil)
}

// SetVersioning changes a visible bucket.
func (c Client) SetVersioning(ctx context.Context, id string, on bool) error {
	_, err := call[Bucket](ctx, c, http.MethodPatch, path(id), Bucket{Versioning: on})
	return err
}

// Delete deletes a visible bucket.
func (c Client) Delete(ctx context.Context, id string) error {
	_, err := call[Bucket](ctx, c, http.MethodDelete, path(id), nil)
	return err
}

// Cursor returns the present end of the changes.
func (c Client) Cursor(ctx context.Context) (int, error) {
	return call[int](ctx, c, http.MethodGet, "/cursor", nil)
}

// Changes waits up to a minute for changes after the cursor.
func (c Client) Changes(ctx context.Context, cursor int) (Changes, error) {
	c.Timeout += longestPoll
	return call[Changes](ctx, c, http.MethodGet, fmt.Sprint("/changes?after=", cursor), nil)
}

// Ledger returns all that has happened.
func (c Client) Ledger(ctx context.Context) (Ledger, error) {
	return call[Ledger](ctx, c, http.MethodGet, "/ledger", nil)
}

// Ordered says whether an order with a tag has arrived, though it may not have been carried out.
func (c Client) Ordered(ctx context.Context, tag, value string) (bool, error) {
	return call[bool](ctx, c, http.MethodGet, "/ordered?"+url.Values{"tag": {tag}, "value": {value}}.Encode(), nil)
}

// A person may have typed the id, so it goes in the query, where it cannot change the route.
func path(id string) string { return "/bucket?id=" + url.QueryEscape(id) }

func call[Reply any](ctx context.Context, c Client, method, path string, body any) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return reply, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(text))
	if err != nil {
		return reply, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&reply)
	case http.StatusNotFound:
		err = ErrNotFound
	case http.StatusBadRequest:
		err = ErrRefused
	default:
		err = fmt.Errorf("the cloud replied %s", response.Status)
	}
	return reply, err
}
