package userdata

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
)

// documents returns the parts of a multipart message that have the given
// media type. Data that is no such message is itself the one document.
// The parts before a malformed one come with its error.
func documents(data []byte, mediaType string) ([][]byte, error) {
	body, boundary := multipartBody(data)
	if body == nil {
		return [][]byte{data}, nil
	}
	var found [][]byte
	for parts := multipart.NewReader(body, boundary); ; {
		part, err := parts.NextPart()
		// A message that lacks its closing boundary gives a wrapped EOF, and is malformed.
		if errors.Is(err, io.EOF) && errors.Unwrap(err) == nil {
			return found, nil
		} else if err != nil {
			return found, fmt.Errorf("malformed MIME: %w", err)
		}
		if partType, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type")); partType != mediaType {
			continue
		}
		var content io.Reader = part
		if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			content = base64.NewDecoder(base64.StdEncoding, part)
		}
		document, err := io.ReadAll(content)
		if err != nil {
			return nil, fmt.Errorf("malformed MIME: %w", err)
		}
		found = append(found, document)
	}
}

func multipartBody(data []byte) (body io.Reader, boundary string) {
	if message, err := mail.ReadMessage(bytes.NewReader(data)); err == nil {
		mediaType, params, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
		if strings.HasPrefix(mediaType, "multipart/") {
			return message.Body, params["boundary"]
		}
	}
	return nil, ""
}
