//! Checks requests and replies against ProjectX's Swagger document.
//!
//! It is stricter than the document, since the real gateway drops a misspelt field silently: a field that
//! is not listed is an error. An optional field may be null.

use serde_json::{Value, json};

use crate::sample;

pub struct Swagger(Value);

impl Swagger {
    pub fn projectx() -> Self {
        let mut document: Value =
            serde_json::from_slice(&sample("projectx/spec/swagger-2026-03.json")).unwrap();
        add_later_fields(&mut document["definitions"]);
        add_later_operations(&mut document);
        document["definitions"].as_object_mut().unwrap().values_mut().for_each(tighten);
        Self(document)
    }

    /// `path` is such as `/api/Order/place`. An operation that takes no body takes `null` or `{}`.
    pub fn check_request(&self, path: &str, body: &Value) -> Result<(), String> {
        let nothing = json!({"enum": [null, {}]});
        self.check(self.operation(path)?.pointer("/parameters/0/schema").unwrap_or(&nothing), path, body)
    }

    pub fn check_reply(&self, path: &str, body: &Value) -> Result<(), String> {
        self.check(&self.operation(path)?["responses"]["200"]["schema"], path, body)
    }

    fn operation(&self, path: &str) -> Result<&Value, String> {
        let methods = &self.0["paths"][path];
        methods.get("post").or(methods.get("get")).ok_or(format!("{path} is not in the document"))
    }

    fn check(&self, schema: &Value, path: &str, body: &Value) -> Result<(), String> {
        let schema = json!({"allOf": [schema], "definitions": self.0["definitions"]});
        let validator = jsonschema::draft7::options().should_validate_formats(true).build(&schema).unwrap();
        validator.validate(body).map_err(|error| format!("{path}: {error} in {body}"))
    }
}

fn tighten(definition: &mut Value) {
    let required = definition["required"].as_array().cloned().unwrap_or_default();
    let Some(properties) = definition.get_mut("properties").and_then(Value::as_object_mut) else { return };
    for (name, property) in properties {
        if property["format"] == "int32" {
            property["maximum"] = json!(i32::MAX);
        }
        if !required.contains(&json!(name)) {
            *property = json!({"anyOf": [property.take(), {"type": "null"}]});
        }
    }
    definition["additionalProperties"] = json!(false);
}

fn named(definition: &str) -> Value {
    json!({"$ref": format!("#/definitions/{definition}")})
}

/// What the vendor has documented since this copy was made.
fn add_later_fields(definitions: &mut Value) {
    for (model, field, kind) in [
        ("HalfTradeModel", "commissions", "number"),
        ("OrderModel", "trailPrice", "number"),
        ("OrderModel", "trailDistance", "integer"),
        ("OrderModel", "parentOrderId", "integer"),
        ("OrderModel", "linkedOrderId", "integer"),
    ] {
        definitions[model]["properties"][field] = json!({"type": kind});
    }
    definitions["AggregateBarUnit"]["enum"].as_array_mut().unwrap().push(json!(7));
}

fn add_later_operations(document: &mut Value) {
    let definitions = &mut document["definitions"];
    let (integer, time) = (json!({"type": "integer"}), json!({"type": "string", "format": "date-time"}));
    definitions["OrderFilter"] = json!({"type": "object", "required": ["accountId"], "properties": {
        "accountId": integer, "statuses": {"type": "array", "items": named("OrderStatus")},
        "contractId": {"type": "string"}, "createdAfter": time, "createdBefore": time,
    }});
    definitions["OrderQuery"] = json!({"type": "object", "required": ["filter"], "properties": {
        "filter": named("OrderFilter"), "pageSize": integer, "pageOffset": integer,
        "sortBy": {"enum": [0, 1]}, "sortDirection": {"enum": [0, 1]}, "includeTotalCount": {"type": "boolean"},
    }});
    for (reply, field, schema) in
        [("OrderPage", "totalCount", integer), ("OneOrder", "order", named("OrderModel"))]
    {
        definitions[reply] = definitions["SearchOrderResponse"].clone();
        definitions[reply]["properties"][field] = schema;
    }
    for (path, request, reply) in [
        ("/api/Order/v2/query", "OrderQuery", "OrderPage"),
        ("/api/Order/searchById", "CancelOrderRequest", "OneOrder"),
    ] {
        document["paths"][path] = json!({"post": {
            "parameters": [{"schema": named(request)}], "responses": {"200": {"schema": named(reply)}},
        }});
    }
}

#[test]
fn a_misspelt_missing_or_mistyped_field_is_caught() {
    let swagger = Swagger::projectx();
    let fits = |body| swagger.check_request("/api/Trade/search", &body).is_ok();
    assert!(fits(json!({"accountId": 1, "endTimestamp": null})));
    assert!(!fits(json!({"accountId": 1, "endTime": null})));
    assert!(!fits(json!({"accountId": 1, "endTimestamp": "today"})));
    assert!(!fits(json!({"accountId": 1_i64 << 31})));
    assert!(!fits(json!({})));
}
