//! `/authorize`: our own consent page, which comes before the broker's login.

use std::sync::Arc;

use askama::Template;
use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use url::Url;

use super::browser::Browser;
use super::page::{Page, Problem};
use super::sign_in::{Purpose, send_to_broker};
use crate::broker::BrokerApp;
use crate::calls::Services;
use crate::config::Surface;
use crate::oauth::{
    Authorization, AuthorizeError, Client, Consent, Disclosure, OauthError, Trust, redirect_site,
};

#[derive(Template)]
#[template(path = "web/templates/consent.html")]
struct ConsentPage<'a> {
    query: &'a str,
    form_token: String,
    client: &'a Client,
    redirect_host: &'a str,
    returns_to_this_device: bool,
    apps: &'a [Arc<BrokerApp>],
    offers_trade: bool,
    needs_approval: bool,
    is_sandbox: bool,
    disclosure: &'a Disclosure,
}

#[derive(Deserialize)]
pub struct Decision {
    form_token: String,
    disclosure_version: String,
    broker: String,
    trade: Option<String>,
    decision: Option<String>,
}

/// Ask the user for consent
#[utoipa::path(get, path = "/authorize", operation_id = "authorize", tag = "oauth", params(crate::oauth::AuthorizeParams), responses(
    (status = 200, description = "The consent page", body = String, content_type = "text/html"),
    (status = 303, description = "Back to the client, with an error"),
    (status = 400, description = "The request is not valid, and its redirect URI is not trusted with the error", body = String, content_type = "text/html"),
    (status = "default", description = "Too many requests, or the database is down"),
))]
pub async fn show(
    State(services): State<Arc<Services>>,
    browser: Browser,
    RawQuery(query): RawQuery,
) -> Result<Response, AuthorizeError> {
    let query = query.unwrap_or_default();
    let (client, authorization) = check(&services, &query).await?;
    authorization.log_step("consent_shown", &format!("client {}", client.id));
    let redirect = Url::parse(&authorization.redirect_uri).expect("checked against the registration");
    let page = ConsentPage {
        query: &query,
        form_token: browser.form_token(),
        client: &client,
        redirect_host: redirect.host_str().unwrap_or_default(),
        returns_to_this_device: redirect_site(&authorization.redirect_uri).is_none(),
        apps: &services.logins.apps_serving(authorization.surface()),
        offers_trade: offers_trade(&services, &authorization),
        needs_approval: authorization.surface() == Surface::Brokerage,
        is_sandbox: services.config.is_sandbox(),
        disclosure: &services.oauth.disclosure,
    };
    Ok((browser.mark_cookie(), Page(page)).into_response())
}

pub async fn decide(
    State(services): State<Arc<Services>>,
    browser: Browser,
    RawQuery(query): RawQuery,
    form: Result<Form<Decision>, FormRejection>,
) -> Result<Response, Problem> {
    let Form(form) = form?;
    browser.check_form(&form.form_token)?;
    let oauth = &services.oauth;
    let authorization = match check(&services, &query.unwrap_or_default()).await {
        Ok((_, authorization)) => authorization,
        Err(error) => return Ok(error.into_response()),
    };
    if form.decision.as_deref() != Some("allow") {
        return Ok(Redirect::to(oauth.refusal_url(&authorization, &OauthError::AccessDenied).as_str())
            .into_response());
    }
    if form.disclosure_version != oauth.disclosure.version {
        let detail = "The notice was replaced while you were reading it.";
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "The terms have changed",
            detail,
            "Go back and reload the page.",
        ));
    }
    let app = services.logins.app(&form.broker).filter(|app| app.profile.surface == authorization.surface());
    app.ok_or_else(Problem::unknown_broker)?;
    authorization.log_step("consent_given", "ok");
    let may_trade = offers_trade(&services, &authorization) && form.trade.is_some();
    let consent = Consent { authorization, may_trade, disclosure_version: form.disclosure_version };
    send_to_broker(&services, &browser, &form.broker, &Purpose::Consent(consent)).await
}

/// Orders for a real futures account may not pass through a server.
fn offers_trade(services: &Services, authorization: &Authorization) -> bool {
    services.oauth.offers_trade
        && (authorization.surface() == Surface::Brokerage || services.config.is_sandbox())
}

async fn check(services: &Services, query: &str) -> Result<(Client, Authorization), AuthorizeError> {
    let params =
        serde_urlencoded::from_str(query).map_err(|error| OauthError::InvalidRequest(error.to_string()));
    services.oauth.check_authorization(params.map_err(AuthorizeError::Shown)?).await
}

impl IntoResponse for AuthorizeError {
    fn into_response(self) -> Response {
        match self {
            Self::Shown(error) => Problem::from(error).into_response(),
            Self::SentBack(url) => Redirect::to(url.as_str()).into_response(),
        }
    }
}
