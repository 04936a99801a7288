//! The generations of keys, and which of them count at a given time.

use std::sync::Arc;

use anyhow::Context;
use chrono::{DateTime, Datelike, TimeDelta, Utc};
use countersign_crds::audit::{PublicKey, SigningKey};
use ring::{aead, hmac};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use serde::{Deserialize, Serialize};

use super::random_hex;

/// How long every replica and API server gets to learn of a generation before it is used.
pub const LEAD_TIME: TimeDelta = TimeDelta::seconds(10);
/// How long a generation's seals still count after the next took over.
const GRACE: TimeDelta = TimeDelta::days(30);
/// Trust in a certificate ends when it leaves the caBundle. Its dates are wide so that they never cause an outage.
const CERTIFICATE_YEARS: i32 = 30;

/// A generation as the Secret holds it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub active_from: DateTime<Utc>,
    /// Ends the grace of all before it.
    #[serde(default)]
    pub revokes: bool,
    seed: String,
    pub certificate: String,
    certificate_key: String,
}

impl Stored {
    /// Fresh keys, and a self-signed certificate for `hosts`.
    pub fn generate(hosts: &[String], active_from: DateTime<Utc>, revokes: bool) -> anyhow::Result<Self> {
        let key = rcgen::KeyPair::generate()?;
        let mut params = rcgen::CertificateParams::new(hosts)?;
        params.distinguished_name.push(rcgen::DnType::CommonName, format!("countersign {}", active_from.timestamp()));
        params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
        params.not_before = rcgen::date_time_ymd(active_from.year() - 1, 1, 1);
        params.not_after = rcgen::date_time_ymd(active_from.year() + CERTIFICATE_YEARS, 1, 1);
        let certificate = params.self_signed(&key)?.pem();
        Ok(Self { active_from, revokes, seed: random_hex(32)?, certificate, certificate_key: key.serialize_pem() })
    }

    pub fn certified(&self) -> anyhow::Result<Arc<CertifiedKey>> {
        let chain = vec![CertificateDer::from_pem_slice(self.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(self.certificate_key.as_bytes())?;
        Ok(Arc::new(CertifiedKey::from_der(chain, key, &countersign_collect::tls::provider())?))
    }
}

/// One seal key, one audit key and one certificate, which rotate together.
pub struct Generation {
    pub stored: Stored,
    pub audit: SigningKey,
    seal: hmac::Key,
    cipher: aead::LessSafeKey,
}

impl Generation {
    fn derive(stored: Stored) -> anyhow::Result<Self> {
        let seed = hmac::Key::new(hmac::HMAC_SHA256, &hex::decode(&stored.seed).context("a seed is not hex")?);
        let audit = SigningKey::from_seed(hmac::sign(&seed, b"audit").as_ref())?;
        let seal = hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&seed, b"seal").as_ref());
        let cipher_key = aead::UnboundKey::new(&aead::CHACHA20_POLY1305, hmac::sign(&seed, b"cipher").as_ref());
        let cipher = aead::LessSafeKey::new(cipher_key.ok().context("the cipher key has the wrong length")?);
        Ok(Self { stored, audit, seal, cipher })
    }
}

/// At least one generation, oldest first.
pub struct Ring(Vec<Generation>);

impl Ring {
    pub fn new(stored: Vec<Stored>) -> anyhow::Result<Self> {
        anyhow::ensure!(!stored.is_empty(), "there are no keys");
        stored.into_iter().map(Generation::derive).collect::<Result<_, _>>().map(Self)
    }

    pub fn all(&self) -> &[Generation] {
        &self.0
    }

    pub fn stored(&self) -> Vec<Stored> {
        self.0.iter().map(|generation| generation.stored.clone()).collect()
    }

    pub fn newest(&self) -> &Generation {
        &self.0[self.0.len() - 1]
    }

    fn last_where(&self, holds: impl Fn(&Stored) -> bool) -> usize {
        self.0.iter().rposition(|generation| holds(&generation.stored)).unwrap_or(0)
    }

    /// The generation in use.
    pub fn active(&self, now: DateTime<Utc>) -> &Generation {
        &self.0[self.last_where(|stored| stored.active_from <= now)]
    }

    /// Those whose seals and certificates count, including one that is yet to take over.
    pub fn honoured(&self, now: DateTime<Utc>) -> &[Generation] {
        let grace = |stored: &Stored| if stored.revokes { LEAD_TIME } else { GRACE };
        &self.0[self.last_where(|stored| stored.active_from + grace(stored) <= now)..]
    }

    /// Those worth storing. A revoked audit key is kept for a while, to endorse its successor.
    pub fn kept(&self, now: DateTime<Utc>) -> &[Generation] {
        &self.0[self.last_where(|stored| stored.active_from + GRACE <= now)..]
    }

    pub fn audit_key(&self, public: PublicKey) -> Option<&SigningKey> {
        self.0.iter().map(|generation| &generation.audit).find(|key| key.public() == public)
    }

    /// The key for the entry after one signed by `last`. It never goes back, whatever this replica's clock says.
    pub fn next_audit_key(&self, last: Option<PublicKey>, now: DateTime<Utc>) -> &SigningKey {
        let in_use =
            |generation: &&Generation| generation.stored.active_from <= now || Some(generation.audit.public()) == last;
        &self.0.iter().rfind(in_use).unwrap_or(&self.0[0]).audit
    }

    pub fn mac(&self, purpose: &str, message: &[u8], now: DateTime<Utc>) -> String {
        hex::encode(hmac::sign(&self.active(now).seal, &framed(purpose, message)))
    }

    pub fn verify(&self, purpose: &str, message: &[u8], mac: &str, now: DateTime<Utc>) -> bool {
        // One spelling only: a seal in upper case must not pass for a second seal.
        let Some(tag) = hex::decode(mac).ok().filter(|tag| hex::encode(tag) == mac) else { return false };
        let message = framed(purpose, message);
        self.honoured(now).iter().rev().any(|generation| hmac::verify(&generation.seal, &message, &tag).is_ok())
    }

    /// A random nonce followed by the ciphertext, which decrypts for this `purpose` only.
    pub fn encrypt(&self, purpose: &str, mut plaintext: Vec<u8>, now: DateTime<Utc>) -> Option<Vec<u8>> {
        let nonce: [u8; aead::NONCE_LEN] = ring::rand::generate(&ring::rand::SystemRandom::new()).ok()?.expose();
        let cipher = &self.active(now).cipher;
        let associated_data = aead::Aad::from(purpose);
        cipher
            .seal_in_place_append_tag(aead::Nonce::assume_unique_for_key(nonce), associated_data, &mut plaintext)
            .ok()?;
        Some([&nonce[..], &plaintext].concat())
    }

    /// The inverse of [`Self::encrypt`], for as long as the seals of the same generation count.
    pub fn decrypt(&self, purpose: &str, encrypted: &[u8], now: DateTime<Utc>) -> Option<Vec<u8>> {
        let (nonce, ciphertext) = encrypted.split_first_chunk()?;
        self.honoured(now).iter().rev().find_map(|generation| {
            let mut buffer = ciphertext.to_vec();
            let nonce = aead::Nonce::assume_unique_for_key(*nonce);
            Some(generation.cipher.open_in_place(nonce, aead::Aad::from(purpose), &mut buffer).ok()?.to_vec())
        })
    }
}

fn framed(purpose: &str, message: &[u8]) -> Vec<u8> {
    [&(purpose.len() as u64).to_be_bytes(), purpose.as_bytes(), message].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: DateTime<Utc> = DateTime::UNIX_EPOCH;
    const ROTATED: DateTime<Utc> = DateTime::from_timestamp_nanos(90 * 86_400 * 1_000_000_000);

    fn rotated(revokes: bool) -> Ring {
        let generate = |from, revokes| Stored::generate(&["localhost".into()], from, revokes).unwrap();
        Ring::new(vec![generate(START, false), generate(ROTATED, revokes)]).unwrap()
    }

    #[test]
    fn an_old_seal_counts_through_its_grace_unless_revoked() {
        for (case, revokes, later, counts) in [
            ("just rotated", false, TimeDelta::minutes(1), true),
            ("near the end of the grace", false, TimeDelta::days(29), true),
            ("past the grace", false, TimeDelta::days(31), false),
            ("revoked", true, TimeDelta::minutes(1), false),
        ] {
            let ring = rotated(revokes);
            let seal = ring.mac("stamp", b"spec", START);
            assert_eq!(ring.verify("stamp", b"spec", &seal, ROTATED + later), counts, "{case}");
        }
    }

    #[test]
    fn a_replica_with_a_slow_clock_accepts_the_new_key_and_keeps_to_it() {
        let (ring, behind) = (rotated(false), ROTATED - TimeDelta::seconds(5));
        assert_ne!(ring.mac("stamp", b"spec", behind), ring.mac("stamp", b"spec", ROTATED));
        assert!(ring.verify("stamp", b"spec", &ring.mac("stamp", b"spec", ROTATED), behind));
        let new = ring.newest().audit.public();
        assert_eq!(ring.next_audit_key(Some(new), behind).public(), new);
        assert_ne!(ring.next_audit_key(None, behind).public(), new);
    }

    #[test]
    fn keys_stored_by_the_first_release_still_give_the_same_seals() {
        let ring = Ring::new(serde_json::from_str(include_str!("sample.json")).unwrap()).unwrap();
        assert_eq!(
            ring.mac("stamp", b"spec", START),
            "1a60a222979cf42de652e2301518451c5126115f2064d70f9795d36bf2cb14f0"
        );
        assert_eq!(ring.newest().audit.public().to_string(), "Ls3FbnibFe6Wr2jGGDxL10oERMKeC2lgUePu3TYc/vk=");
    }

    #[test]
    fn ciphertext_decrypts_for_one_purpose_until_its_key_is_revoked() {
        let later = ROTATED + TimeDelta::minutes(1);
        for (revokes, expected) in [(false, Some(b"sre".to_vec())), (true, None)] {
            let ring = rotated(revokes);
            let encrypted = ring.encrypt("identity", b"sre".into(), START).unwrap();
            assert_eq!(ring.decrypt("identity", &encrypted, later), expected);
            assert_eq!(ring.decrypt("other", &encrypted, START), None);
            assert_eq!(ring.decrypt("identity", &encrypted[..5], START), None);
        }
    }

    #[test]
    fn a_seal_holds_for_one_purpose_message_and_spelling() {
        let ring = rotated(false);
        let seal = ring.mac("ab", b"c", START);
        assert!(ring.verify("ab", b"c", &seal, START));
        assert!(!ring.verify("a", b"bc", &seal, START));
        assert!(!ring.verify("ab", b"d", &seal, START));
        assert!(!ring.verify("ab", b"c", &seal.to_uppercase(), START));
        assert!(!ring.verify("ab", b"c", "", START));
    }
}
