//! The files of `make dist`, used away from the checkout.

use anyhow::ensure;
use countersign_crds::RequestPhase;
use countersign_e2e::{Result, app, exclusive, install, paths};

use crate::manual::commands::{UNINSTALL, step};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const IMAGE: &str = "countersign.test/released";

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux packs the image")]
fn the_release_files_install_and_do_the_main_job() -> Result<()> {
    exclusive("release", |s| {
        let files = s.admin.home();
        let dist = || s.cluster.tool(paths::repository("deploy/dist.sh")).in_folder(paths::repository(""));
        dist().env("IMAGE", IMAGE).arg("platform").arg(paths::programs()?).arg(files).ok()?;
        dist().env("IMAGE", IMAGE).arg("finish").arg(files).ok()?;

        let shell = |script: &str| s.admin.run("sh").args(["-ec", script]).ok();
        assert_eq!(shell("sha256sum --check SHA256SUMS")?.lines().count(), 5);
        shell(r#"grep "$(sha256sum kubectl-countersign-*.tar.gz | cut -d' ' -f1)" countersign.yaml"#)?;
        shell(&format!("grep {IMAGE}:{VERSION} install.yaml"))?;

        step(s, UNINSTALL)?.ok()?;
        s.cluster.load(&files.join(shell("ls countersign-image-*.tar")?.trim()))?;
        let chart = format!("countersign-{VERSION}.tgz");
        let helm = s.admin.run("helm").words("install countersign --set clocks.stableFor=2s --namespace");
        helm.args([install::NAMESPACE, &chart]).ok()?;
        install::ready(&s.cluster)?;
        let running = s.admin.within(install::NAMESPACE)?.kubectl("get pods -o jsonpath={..spec..image}").ok()?;
        ensure!(running.contains(&format!("{IMAGE}:{VERSION}")), "the chart runs {running}");

        shell("tar -xzf kubectl-countersign-*.tar.gz")?;
        let plugin = files.join("kubectl-countersign");
        app::deploy(&s.admin, "web")?;
        app::crash(&s.admin, "deployment/web")?;
        let diagnosis = s.agent2.run(&plugin).words("investigate deployment/web").output()?.stdout;
        ensure!(diagnosis.contains(app::LAST_WORDS), "{diagnosis}");
        let approval = s.agent2.propose("undo", app::undo("web"))?;
        s.bob.sign(&approval, "Approved").ok()?;
        s.agent2.reaches("undo", RequestPhase::Succeeded)?;
        s.admin.run(&plugin).words("audit verify").ok().map(drop)
    })
}
