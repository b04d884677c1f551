// Package readme tests the README's examples, and the links between the pages of the manual.
package readme
