//! The MCP server: the plugin's own functions as tools, on one cluster.

mod tools;

use countersign_crds::{RequestPhase, RequestSpec, envelope::Envelope, text};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::tools::{CancelRequest, QueryEvidence, RequestAction, WaitRequest};
use crate::{
    checks::{
        self, Source,
        question::{self, Ask, given},
    },
    cluster::Cluster,
    error::{Error, Result},
    evidence, global,
    identity::{self, powers::Power},
    requests::{self, Standing},
    skills,
    target::Named,
};

const LONGEST_WAIT_SECONDS: u32 = 600;

pub struct Server {
    source: Source,
    /// From `-n`; it stands in for a tool's missing `namespace`.
    namespace: Option<String>,
}

impl Server {
    /// Pins the cluster, and refuses an identity that could sign what it proposes.
    pub async fn start(mut source: Source, namespace: Option<String>) -> Result<Self> {
        if let Source::Operator(cluster) = &source {
            cluster.within(cluster.verify_pin()).await?;
            let mut namespaces = identity::known_namespaces(&cluster.profile);
            cluster.within(refuse_a_signer(cluster, namespaces.clone())).await?;
            let others = async {
                namespaces = &identity::all_namespaces(cluster).await.unwrap_or_default() - &namespaces;
                refuse_a_signer(cluster, namespaces).await
            };
            cluster.within(others).await?;
        }
        if let Source::Operator(cluster) | Source::Local(cluster, ..) = &mut source {
            cluster.profile.pin = cluster.within(cluster.pin()).await?;
        }
        Ok(Self { source, namespace })
    }

    fn operator(&self) -> Option<&Cluster> {
        match &self.source {
            Source::Operator(cluster) => Some(cluster),
            _ => None,
        }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Option<Result<Envelope>> {
        Some(match (tool, self.operator()) {
            (tools::INVESTIGATE, _) => self.check::<question::Investigate>(arguments).await,
            (tools::CLUSTER_STATUS, _) => self.check::<question::Status>(arguments).await,
            (tools::EVENTS, _) => self.check::<question::Events>(arguments).await,
            (tools::LOGS, _) => self.check::<question::Logs>(arguments).await,
            (tools::METRICS, _) => self.check::<question::Metrics>(arguments).await,
            (tools::SCAN, _) => self.check::<question::Scan>(arguments).await,
            (tools::QUERY_EVIDENCE, _) => self.query_evidence(arguments).await,
            (tools::REQUEST_ACTION, Some(cluster)) => request_action(cluster, arguments).await,
            (tools::WAIT_REQUEST, Some(cluster)) => wait_request(cluster, arguments).await,
            (tools::CANCEL_REQUEST, Some(cluster)) => cancel_request(cluster, arguments).await,
            _ => return None,
        })
    }

    async fn check<Arguments: Ask + DeserializeOwned>(&self, arguments: Value) -> Result<Envelope> {
        let mut question = parse::<Arguments>(arguments)?.question()?;
        question.namespace = question.namespace.or_else(|| self.namespace.clone());
        let mut answer = self.source.ask(question).await?;
        // The operator's evidence is fetched when it is first queried: most answers need none.
        let cached = match (answer.take_json(), &answer.evidence_id) {
            (Some(json), Some(id)) => self.source.keep(id, Some(json)).await.ok(),
            _ => None,
        };
        Ok(checks::envelope::of(&answer, cached.as_deref()))
    }

    async fn query_evidence(&self, arguments: Value) -> Result<Envelope> {
        let QueryEvidence { evidence: id, jq, skip } = parse(arguments)?;
        let json = evidence::load(&self.source.cache()?, self.source.cluster(), &id).await?;
        evidence::query(json, given(jq).as_deref(), false, skip).await
    }
}

async fn refuse_a_signer(cluster: &Cluster, namespaces: std::collections::BTreeSet<String>) -> Result<()> {
    let grants = identity::grants(&cluster.client, namespaces).await?;
    match grants.iter().find(|grant| matches!(grant.power, Power::Sign | Power::Impersonate)) {
        Some(grant) => Err(Error::user(format!("this identity {}, so no agent may hold it", grant.describe()))
            .hint("Make one for the agent with `kubectl countersign setup`, or serve read-only tools with --local.")),
        None => Ok(()),
    }
}

async fn request_action(cluster: &Cluster, arguments: Value) -> Result<Envelope> {
    let asked: RequestAction = parse(arguments)?;
    let namespace = given(asked.namespace).as_deref().map(global::namespace).transpose()?;
    let investigation = given(asked.investigation).map(|name| name.parse::<Named>()).transpose()?;
    let (namespace, spec) = match (asked.action, asked.finding, &investigation) {
        (Some(action), None, _) => {
            (namespace.unwrap_or_else(|| cluster.profile.namespace.clone()), RequestSpec::new("", action))
        }
        (None, finding, Some(named)) => {
            let named = Named { namespace: named.namespace.clone().or(namespace), ..named.clone() };
            requests::suggested(cluster, &named, finding).await?
        }
        _ => return Err(Error::user("give either `action`, or `investigation` and `finding`")),
    };
    // At the start, only the namespaces that this identity can list or is known to work in were checked.
    let home = requests::home(cluster, &namespace, &spec.action).to_owned();
    cluster.within(refuse_a_signer(cluster, [home].into())).await?;
    let investigation = investigation.map(|named| named.name);
    let spec = RequestSpec { reason: asked.reason, investigation, share_output: asked.share_output, ..spec };
    Ok(Standing::of(cluster, requests::submit(cluster, &namespace, spec).await?).await.envelope())
}

async fn wait_request(cluster: &Cluster, arguments: Value) -> Result<Envelope> {
    let WaitRequest { request, seconds } = parse(arguments)?;
    let limit =
        seconds.map_or(requests::AGENT_WAIT, |it| countersign_crds::Span::seconds(it.min(LONGEST_WAIT_SECONDS)));
    let mut request = requests::get(cluster, &request.parse()?).await?;
    requests::follow(cluster, &mut request, limit, RequestPhase::is_final).await?;
    Ok(Standing::of(cluster, request).await.envelope())
}

async fn cancel_request(cluster: &Cluster, arguments: Value) -> Result<Envelope> {
    let CancelRequest { request } = parse(arguments)?;
    let request = requests::get(cluster, &request.parse()?).await?;
    Ok(Standing::of(cluster, requests::cancel(cluster, request).await?).await.envelope())
}

fn parse<Arguments: DeserializeOwned>(arguments: Value) -> Result<Arguments> {
    serde_json::from_value(arguments).map_err(|why| {
        Error::user(format!("the arguments do not fit the tool's schema: {}", text::line(&why.to_string(), 600)))
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("countersign", env!("CARGO_PKG_VERSION")))
            .with_instructions(skills::RULES)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(self.operator().is_some())))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let calling = self.call(&request.name, request.arguments.unwrap_or_default().into());
        let answered = context.ct.run_until_cancelled(calling).await;
        let answered = answered.ok_or_else(|| ErrorData::internal_error("cancelled", None))?;
        let result = answered.ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))?;
        let kube_context = self.source.cluster().map(|cluster| cluster.profile.context.clone());
        let envelope = Envelope { kube_context, ..result.unwrap_or_else(|error| error.envelope()) };
        let wrap = if envelope.is_error() { CallToolResult::structured_error } else { CallToolResult::structured };
        Ok(CallToolResponse::Complete(wrap(serde_json::json!(envelope))))
    }
}
