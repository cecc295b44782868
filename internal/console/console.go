// Package console is the server's pages.
package console

import (
	"io"
	"net/http"
)

// Register adds the pages to a mux.
func Register(*http.ServeMux) {}

// SignIn answers with the page that asks for the token. It needs no other file, since all others need the token.
func SignIn(w http.ResponseWriter, _ bool) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = io.WriteString(w, `<form method="post" action="sign-in"><input type="password" name="token"></form>`) // the client has gone
}
