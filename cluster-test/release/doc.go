// Package release tests what ships beside the binary: the Debian package, the deployment examples, the alerts and the
// dashboard, the stored formats of earlier releases, and the layout of the code.
package release
