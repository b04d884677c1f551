// Package pb holds the records that punt stores and the commands that change them. Field numbers are part of the stored
// format: add fields, but never renumber or reuse one. No message has a map, since its encoding would differ between
// replicas.
package pb
