// Package recording reads and writes recordings: a checkpoint and the messages after it, in one file.
//
// A Writer makes a file, and a Reader returns its checkpoint and then its messages. Both leave out the
// user data of node classes, which may contain secrets.
//
// A file is the line "joiner recording VERSION" and then one gzip stream of frames. A frame is a kind
// (1 byte), the payload's length (4), the payload, and a CRC-32C of all three (4); numbers are big-endian.
// The frames are a header, a checkpoint, the messages in order, and an end with no payload.
// Released files have this framing, which protodelim cannot read.
package recording

import (
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is the newest format that this release reads, and the one it writes.
const Version = 1

const magic = "joiner recording "

// What a file may expand to. The limit on the whole file is the reader's to choose.
const (
	DefaultLimit       = 4 << 30
	MaxCheckpointBytes = 512 << 20
	MaxMessageBytes    = 16 << 20
	// An empty object takes two bytes in a file and a hundred times that in memory.
	MaxCheckpointObjects = 5_000_000
)

type kind byte

const (
	kindHeader     kind = 'H'
	kindCheckpoint kind = 'C'
	kindMessage    kind = 'M'
	kindEnd        kind = 'E'
)

const (
	frameHead = 5
	frameTail = 4
)

func (k kind) limit() int64 {
	if k == kindCheckpoint {
		return MaxCheckpointBytes
	}
	return MaxMessageBytes
}

// gzip checks only the whole, which a truncated file lacks, so each frame has a checksum of its own.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrTooLarge means that a recording expands past a limit.
var ErrTooLarge = errors.New("the recording expands past the limit")

// DamageError says where a recording broke. Everything before that was read.
type DamageError struct {
	// After is the sequence of the last whole message, or of the checkpoint.
	After uint64
	// Offset is how many bytes of the file had been read.
	Offset int64
	Cause  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the recording breaks after message #%d, near byte %d: %v", e.After, e.Offset, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }
