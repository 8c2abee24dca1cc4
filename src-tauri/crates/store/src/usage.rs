//! A month's spend, from the view of model calls. Days and months are those of this machine's time zone.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use study::{Charge, Failure, ModelCall, Result};
use utoipa::ToSchema;

use crate::Store;
use crate::events::unreadable;

/// A sum over what is known. It is `None`, never zero, when nothing is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    /// Calls that a provider may bill. One that it turned down at the door is not among them.
    pub calls: u64,
    pub tokens: Option<u64>,
    /// An estimate.
    pub cost_usd: Option<f64>,
    /// Calls that `tokens` leaves out, in whole or in part.
    pub uncounted_calls: u64,
    /// Calls that `cost_usd` leaves out, in whole or in part.
    pub unpriced_calls: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct SpendGroup {
    /// A date, the id of a run or a plan, or a provider with its model.
    pub id: String,
    pub title: String,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct MonthSpend {
    /// As in `2027-01`.
    pub month: String,
    pub total: Spend,
    pub days: Vec<SpendGroup>,
    /// A plan counts towards the run that came of it.
    pub studies: Vec<SpendGroup>,
    pub models: Vec<SpendGroup>,
}

struct BilledCall {
    time: Timestamp,
    study: String,
    title: String,
    charges: Vec<Charge>,
}

impl Spend {
    fn add_call(&mut self, charges: &[Charge]) {
        self.calls += 1;
        self.uncounted_calls += u64::from(charges.iter().any(|charge| charge.tokens.is_none()));
        self.unpriced_calls += u64::from(charges.iter().any(|charge| charge.cost_usd.is_none()));
        for charge in charges {
            if let Some(tokens) = charge.tokens {
                *self.tokens.get_or_insert(0) += tokens.input + tokens.output;
            }
            if let Some(cost) = charge.cost_usd {
                *self.cost_usd.get_or_insert(0.0) += cost;
            }
        }
    }
}

/// A call that a crash cut off left no transcript. It may have cost its whole reservation.
fn charges_of(call: ModelCall) -> Vec<Charge> {
    if call.transcript.is_some() || call.status.is_open() {
        return call.record.charges;
    }
    let (provider, model) = (call.record.provider, call.record.model);
    vec![Charge { provider, model, tokens: None, cost_usd: None, at_most_usd: Some(call.reserved.cost_usd) }]
}

impl Store {
    /// `month` is as in `2027-01`. The default is the present one.
    pub fn spend(&self, month: Option<&str>) -> Result<MonthSpend> {
        let unknown = |_| Failure::invalid_request("That is not a month.", "Write it as in 2027-01.");
        let day = month
            .map_or(Ok(ZonedDateTime::now().date()), |month| format!("{month}-01").parse::<Date>())
            .map_err(unknown)?;
        let zone = TimeZone::system();
        let mut total = Spend::default();
        let [mut days, mut studies, mut models] = std::array::from_fn(|_| BTreeMap::new());
        let add = |groups: &mut BTreeMap<String, SpendGroup>, id: &str, title: &str, charges: &[Charge]| {
            let new = || SpendGroup { id: id.to_owned(), title: title.to_owned(), spend: Spend::default() };
            groups.entry(id.to_owned()).or_insert_with(new).spend.add_call(charges);
        };
        for call in self.billed_calls(day)? {
            total.add_call(&call.charges);
            let date = zone.to_datetime(call.time).date().to_string();
            add(&mut days, &date, &date, &call.charges);
            add(&mut studies, &call.study, &call.title, &call.charges);
            for charges in
                call.charges.chunk_by(|one, next| (&one.provider, &one.model) == (&next.provider, &next.model))
            {
                let Charge { provider, model, .. } = &charges[0];
                let title = if model.is_empty() { provider.clone() } else { format!("{model} at {provider}") };
                add(&mut models, &format!("{provider}/{model}"), &title, charges);
            }
        }
        let [days, studies, models] = [days, studies, models].map(|groups| groups.into_values().collect());
        Ok(MonthSpend { month: day.strftime("%Y-%m").to_string(), total, days, studies, models })
    }

    /// The most that this month's calls to a provider can have cost, in US dollars.
    pub fn spent_this_month(&self, provider: &str) -> Result<f64> {
        let charges = self.billed_calls(ZonedDateTime::now().date())?.into_iter().flat_map(|call| call.charges);
        Ok(charges
            .filter(|charge| charge.provider == provider)
            .fold(0.0, |sum, charge| sum + charge.at_most_usd.unwrap_or(0.0)))
    }

    fn billed_calls(&self, in_month_of: Date) -> Result<Vec<BilledCall>> {
        // With no "Z", a bound sorts before every time within its second.
        let bound = |months: i32| {
            let start =
                in_month_of.first_of_month().checked_add(months.months())?.to_zoned_datetime(TimeZone::system())?;
            Ok(start.timestamp().strftime("%Y-%m-%dT%H:%M:%S").to_string())
        };
        let beyond = |cause: jiff::Error| Failure::invalid_request(cause.to_string(), "Choose another month.");
        let bounds = [bound(0).map_err(beyond)?, bound(1).map_err(beyond)?];
        let sql =
            "SELECT body, coalesce(state ->> 'run_id', logs.id), coalesce(state ->> 'request', state ->> 'objective')
                   FROM items JOIN logs ON logs.key = items.log
                   WHERE view = 'model call' AND body ->> 'started_at' >= ? AND body ->> 'started_at' < ?
                   ORDER BY body ->> 'started_at'";
        let read = |row: &rusqlite::Row| {
            let call: ModelCall = serde_json::from_str(row.get_ref(0)?.as_str()?).map_err(unreadable)?;
            Ok(BilledCall { time: call.started_at, study: row.get(1)?, title: row.get(2)?, charges: charges_of(call) })
        };
        let mut calls: Vec<BilledCall> =
            self.database.read(|it| it.prepare_cached(sql)?.query_map(bounds, read)?.collect())?;
        calls.retain(|call| !call.charges.is_empty());
        Ok(calls)
    }
}
