package part

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/tranche/tranche/jobfile/internal/option"
)

type tlsFiles struct {
	ca, cert, key, serverName string
	insecure                  bool
}

// TLSKeys are those of the map that [TLSKey] takes.
var TLSKeys = option.Section[tlsFiles]{Title: "`tls`", Keys: []option.Key[tlsFiles]{
	option.Of("ca", option.Text, "A PEM file of the authorities to trust, in place of the system's.", func(t *tlsFiles, s string) { t.ca = s }),
	option.Of("cert", option.Text, "A PEM file with the client's certificate.", func(t *tlsFiles, s string) { t.cert = s }),
	option.Of("key", option.Text, "A PEM file with its key.", func(t *tlsFiles, s string) { t.key = s }),
	option.Of("server_name", option.Text, "The name that the server's certificate has, if it is not the URL's.", func(t *tlsFiles, s string) { t.serverName = s }),
	option.Of("insecure", option.Bool, "True trusts any server, and so anyone on the way. Default: false.", func(t *tlsFiles, b bool) { t.insecure = b }),
}}

// TLSKey returns the key tls of a T. The files are read when the function that it sets is called.
func TLSKey[T any](set func(*T, func() (*tls.Config, error))) option.Key[T] {
	return option.Of("tls", option.Raw("a map"), "Whom to trust, and what certificate to show.", func(t *T, n option.Node) {
		var files tlsFiles
		given := TLSKeys.Read(n, &files)
		given.Needs("cert", "key")
		given.Needs("key", "cert")
		set(t, files.load)
	})
}

func (t tlsFiles) load() (*tls.Config, error) {
	config := &tls.Config{ServerName: t.serverName, InsecureSkipVerify: t.insecure}
	if t.ca != "" {
		pem, err := os.ReadFile(t.ca)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s has no certificate in PEM form", t.ca)
		}
	}
	if t.cert == "" {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(t.cert, t.key)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}
