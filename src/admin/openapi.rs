//! The admin API's OpenAPI document, from the tasks' own types.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::compliance::Task;

pub const JSON: &str = "application/json";
const REFUSALS: [(&str, &str); 6] = [
    ("400", "The body is not valid"),
    ("401", "The key is missing, unknown or revoked"),
    ("403", "The key's role does not allow this"),
    ("404", "What the body names does not exist"),
    ("500", "A fault in the gateway or its data, which asking again will not mend"),
    ("503", "The database or the audit log did not answer. A change may have been made"),
];

#[derive(Serialize, ToSchema)]
pub struct Problem {
    pub code: &'static str,
    pub message: String,
}

#[derive(Default)]
pub struct Document {
    paths: Map<String, Value>,
    schemas: Vec<(String, RefOr<Schema>)>,
}

impl Document {
    pub fn add<T: Task + ToSchema, Answer: ToSchema>(&mut self, path: &str, media_type: &str) {
        T::schemas(&mut self.schemas);
        Answer::schemas(&mut self.schemas);
        let mut responses = json!({
            "200": {"description": "Done, and on record", "content": {media_type: {"schema": Answer::schema()}}},
        });
        for (status, _) in REFUSALS {
            responses[status] = json!({"$ref": format!("#/components/responses/{status}")});
        }
        let body = json!(T::schema());
        let operation = json!({
            "operationId": T::NAME,
            "summary": body["description"].as_str().unwrap_or(T::NAME),
            "security": T::ROLES.iter().map(|role| json!({"staff_key": [role]})).collect::<Vec<_>>(),
            "requestBody": {"required": true, "content": {JSON: {"schema": body}}},
            "responses": responses,
        });
        self.paths.insert(path.into(), json!({"post": operation}));
    }

    pub fn finish(self) -> Value {
        let refusal = |(status, description): (&'static str, &str)| {
            (status, json!({"description": description, "content": {JSON: {"schema": Problem::schema()}}}))
        };
        json!({
            "openapi": "3.1.0",
            "info": {
                "title": "broker-mcp admin API",
                "description": "Served on the ops port.",
                "version": env!("CARGO_PKG_VERSION"),
            },
            "paths": self.paths,
            "components": {
                "schemas": BTreeMap::from_iter(self.schemas),
                "responses": BTreeMap::from(REFUSALS.map(refusal)),
                "securitySchemes": {"staff_key": {"type": "http", "scheme": "bearer"}},
            },
        })
    }
}
