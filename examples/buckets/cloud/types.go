package cloud

// Bucket has a random id, which the cloud chooses.
type Bucket struct {
	ID         string            `json:"id,omitempty"`
	Versioning bool              `json:"versioning,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
	// Deleted is set only in a Ledger.
	Deleted bool `json:"deleted,omitempty"`
}

// Order asks for a new bucket.
type Order struct {
	Versioning bool              `json:"versioning,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
	// Key is an optional idempotency key: orders with the same one get the same bucket.
	Key string `json:"key,omitempty"`
}

// Changes lists the buckets that were created, changed or deleted.
type Changes struct {
	IDs []string `json:"ids"`
	// Cursor is the position to pass to the next call.
	Cursor int `json:"cursor"`
}

// Ledger is the real state of the cloud, without lag, for tests to count from.
type Ledger struct {
	// Buckets are all that were ever made.
	Buckets []Bucket `json:"buckets"`
	// Orders are all that arrived, whatever became of them.
	Orders []Order `json:"orders"`
	// Searches are the tag values that were searched for.
	Searches []string `json:"searches"`
	// Abandoned counts the orders whose sender had gone before the reply.
	Abandoned int `json:"abandoned"`
}
