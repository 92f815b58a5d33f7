//! Where a client may ask for its code to be sent.

use url::Url;

use crate::config::is_loopback;

const MAX_BYTES: usize = 2000;
const MAX_BYTES_IN_ALL: usize = 2048;
pub const CURSOR: &str = "cursor://anysphere.cursor-mcp/oauth/callback";
/// Desktop clients that receive their code through a scheme of their own.
const APP_URIS: [&str; 1] = [CURSOR];

pub fn check(uri: &str) -> Result<(), &'static str> {
    let url = Url::parse(uri).map_err(|_| "it is not an absolute URL")?;
    if uri.len() > MAX_BYTES || !uri.bytes().all(|byte| byte.is_ascii_graphic()) {
        Err("it must be at most 2000 printable ASCII characters")
    } else if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        Err("it must have no fragment, user name or password")
    } else if url.scheme() == "https"
        || url.scheme() == "http" && is_loopback(&url)
        || APP_URIS.contains(&uri)
    {
        Ok(())
    } else {
        Err("it must be https, or http on loopback")
    }
}

/// Anyone may have a client stored, so each must be small.
pub fn check_total(uris: &[String]) -> Result<(), &'static str> {
    let fits = uris.iter().map(String::len).sum::<usize>() <= MAX_BYTES_IN_ALL;
    fits.then_some(()).ok_or("`redirect_uris` must be at most 2048 bytes in all")
}

/// The host of the web site that it leads to. Nothing for a program on the user's own device.
pub fn site(uri: &str) -> Option<String> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "https" && !is_loopback(url))?;
    url.host_str().map(String::from)
}

/// Exact, except that a native client on loopback picks its port as it runs (RFC 8252, 7.3).
pub fn matches(registered: &str, asked: &str) -> bool {
    let without_port = |uri: &str| {
        let mut url = Url::parse(uri).ok().filter(|url| url.scheme() == "http" && is_loopback(url))?;
        url.set_port(None).ok().map(|()| url)
    };
    registered == asked
        || check(asked).is_ok()
            && without_port(registered).is_some_and(|url| Some(url) == without_port(asked))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_loopback_and_known_apps_may_register() {
        for uri in ["https://a.example/cb?x=1", "http://localhost/cb", "http://[::1]:9/cb", APP_URIS[0]] {
            assert_eq!(check(uri), Ok(()), "{uri}");
        }
        let refused = [
            "http://a.example/cb",
            "http://localhost.a.example/cb",
            "http://localhost@a.example/",
            "https://a.example/#x",
            "https://a.example/\ncb",
            "javascript:alert(1)",
            "data:text/html,x",
            "file:///cb",
            "cursor://other/cb",
            "/cb",
        ];
        for uri in refused {
            assert!(check(uri).is_err(), "{uri}");
        }
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        assert!(matches("http://localhost/cb", "http://localhost:5123/cb"));
        assert!(matches("http://127.0.0.1:1/cb", "http://127.0.0.1:2/cb"));
        assert!(!matches("http://localhost/cb", "http://localhost:5123/cb/x"));
        assert!(!matches("http://localhost/cb", "http://127.0.0.1/cb"));
        assert!(!matches("https://a.example/cb", "https://a.example:8443/cb"));
        assert!(!matches("https://a.example/cb", "https://a.example/cb?x=1"));
    }
}
