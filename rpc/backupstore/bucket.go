package backupstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/punt/punt/rpc/backup"
)

const (
	// partSize is how much of a backup is in memory at once. With S3's 10,000 parts, it allows the largest that a node restores.
	partSize = 32 << 20
	// maxTries is how often a request is sent before its error counts.
	maxTries = 3
	// stallTimeout is how long a connection may make no progress.
	stallTimeout = 2 * time.Minute
)

// bucket is a prefix of an S3 bucket. The prefix is empty, or ends in a slash.
type bucket struct {
	client       *minio.Client
	transport    *http.Transport
	name, prefix string
}

// openBucket takes bucket/prefix. The server and the keys come from the variables that AWS's own tools read, and from nowhere
// else: in particular, no cloud's metadata address is asked.
func openBucket(location string) (*Store, error) {
	name, prefix, _ := strings.Cut(location, "/")
	if s3utils.CheckValidBucketName(name) != nil || strings.ContainsAny(name, "@:") || strings.Contains(prefix, "?") {
		return nil, errors.New("give s3://bucket/prefix with a valid bucket's name and no query; the keys and the server go in AWS_… variables")
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if id == "" || secret == "" {
		return nil, errors.New("S3 needs keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be like https://s3.example.com, with no path")
	}
	b, secure := &bucket{name: name, prefix: prefix}, endpoint.Scheme == "https"
	if b.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	dial := b.transport.DialContext
	b.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return stallConn{conn}, nil
	}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Secure: secure, Transport: b.transport, MaxRetries: maxTries,
	})
	return &Store{b}, err
}

// stallConn fails once nothing has been read or written for stallTimeout. A transfer may take as long as it needs otherwise.
type stallConn struct{ net.Conn }

func (c stallConn) Read(into []byte) (int, error) { return c.extend(c.Conn.Read, into) }

func (c stallConn) Write(data []byte) (int, error) { return c.extend(c.Conn.Write, data) }

func (c stallConn) extend(transfer func([]byte) (int, error), data []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return transfer(data)
}

func (b *bucket) url(name string) string {
	return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix+name, "/")
}

func (b *bucket) close() { b.transport.CloseIdleConnections() }

func (b *bucket) put(ctx context.Context, name string, from io.Reader) (int64, error) {
	const unknownSize = -1
	// Over plain HTTP the client would otherwise cut each part into signed chunks, which not every server can read. The request's
	// signature still covers the part, through its MD5.
	options := minio.PutObjectOptions{ContentType: backup.MediaType, PartSize: partSize, SendContentMd5: true, DisableContentSha256: true}
	info, err := b.client.PutObject(ctx, b.name, b.prefix+name, from, unknownSize, options)
	return info.Size, err
}

func (b *bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	return body, err
}

func (b *bucket) list(ctx context.Context, prefix string) (names []string, _ error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, strings.TrimPrefix(object.Key, b.prefix))
	}
	// A listing that was cancelled just ends.
	return names, ctx.Err()
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
}

func (b *bucket) dropUnfinished(ctx context.Context, chosen func(string) bool) (err error) {
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, b.prefix+namePrefix, true) {
		if err = errors.Join(err, upload.Err); upload.Err == nil && chosen(strings.TrimPrefix(upload.Key, b.prefix)) {
			err = errors.Join(err, minio.Core{Client: b.client}.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID))
		}
	}
	return err
}
