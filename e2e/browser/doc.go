// Package browser tests the console in Chromium. Its tests need the build tag "browser": run `make test-browser`.
package browser
