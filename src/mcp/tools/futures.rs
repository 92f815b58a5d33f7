//! The 20 tools of the futures broker interface. They answer in bare JSON, with its names and numbers.

mod account;
mod journal;
mod market;
mod orders;

use std::sync::LazyLock;

use serde::Serialize;
use serde_json::{Value, json};

use crate::broker::{BrokerError, Session};
use crate::calls::{Call, Effect, Failure, Tool};
use crate::domain::futures::Order;

static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let tools = [account::tools(), market::tools()].into_iter().flatten();
    let writes = orders::tools().into_iter().map(|tool| tool.with_effect(Effect::Sends));
    tools.chain(writes).chain(journal::tools()).collect()
});

pub fn all() -> &'static [Tool] {
    &TOOLS
}

async fn read<T, Reading: Future<Output = Result<T, BrokerError>>>(
    call: &Call,
    read: impl Fn(Session) -> Reading,
) -> Result<T, Failure> {
    Ok(call.services.logins.read(call.visit()?, read).await?)
}

/// One object with the fields of both.
fn with(row: impl Serialize, more: Value) -> Value {
    let fields = [json!(row), more]
        .into_iter()
        .filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None });
    Value::Object(fields.flatten().collect())
}

fn with_warnings(mut answer: Value, warnings: Vec<String>) -> Value {
    if !warnings.is_empty() {
        answer["warnings"] = warnings.into();
    }
    answer
}

fn order_rows(orders: &[Order]) -> Value {
    let row = |order: &Order| {
        let mut row = with(
            order,
            json!({"statusName": order.status_name(), "typeName": order.kind, "sideName": order.side}),
        );
        if let Some(parent) = order.parent_order_id {
            let own_tag = order.custom_tag.as_deref().unwrap_or_default();
            let entry =
                own_tag.strip_suffix("-SL").or(own_tag.strip_suffix("-TP")).filter(|tag| !tag.is_empty());
            let role = if order.kind.is_stop() { "stop" } else { "target" };
            row["bracket"] = json!({"role": role, "entry": entry.map_or(json!(parent), Value::from)});
        }
        row
    };
    orders.iter().map(row).collect()
}
