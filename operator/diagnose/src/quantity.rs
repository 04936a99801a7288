//! Kubernetes quantities as exact numbers, so that `1Gi` equals `1024Mi`.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, AddAssign, Mul, Sub},
    str::FromStr,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = 1_000_000;
const MEBI: i128 = UNIT << 20;
/// Kubernetes caps a quantity here.
const MAX: i128 = i64::MAX as i128 * UNIT;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An amount of CPU, memory or anything else, in billionths. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

/// The text is not a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a quantity; write a number with an optional suffix, such as 250m, 2 or 512Mi")]
pub struct InvalidQuantity;

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// Whole cores, bytes or pieces.
    pub const fn from_units(units: i64) -> Self {
        Self(units as i128 * UNIT)
    }

    /// Thousandths, such as millicores.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis as i128 * MILLI)
    }

    /// Cores or bytes, for ratios.
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// Whether this is nothing.
    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// Rounded up to a whole mebibyte, which prints as people write memory.
    pub fn ceil_mebibytes(self) -> Self {
        let mebibytes = i64::try_from(self.0.unsigned_abs().div_ceil(MEBI.unsigned_abs())).unwrap_or(i64::MAX);
        Self(i128::from(mebibytes) * MEBI * self.0.signum())
    }
}

/// The powers of ten and of two that a suffix stands for.
fn scale(suffix: &str) -> Option<(i64, usize)> {
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((index as i64 * 3 - 9, 0));
    }
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((0, (index + 1) * 10));
    }
    Some((suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0))
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let digits = unsigned.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
        let (number, suffix) = unsigned.split_at(digits);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(InvalidQuantity);
        }
        let (tens, twos) = scale(suffix).ok_or(InvalidQuantity)?;
        let fraction = fraction.trim_end_matches('0');
        let mantissa = (whole.bytes().chain(fraction.bytes()))
            .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
            .and_then(|mantissa| mantissa.checked_mul(1 << twos))
            .ok_or(InvalidQuantity)?;
        let tens = tens + 9 - fraction.len() as i64;
        let power = 10u128.saturating_pow(tens.unsigned_abs().min(64) as u32);
        let nanos = if tens < 0 { mantissa.div_ceil(power) } else { mantissa.saturating_mul(power) };
        let nanos = nanos.min(MAX.unsigned_abs()) as i128;
        Ok(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

/// The shortest exact spelling.
impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() {
            return out.pad("0");
        }
        let decimal = (0..).zip(DECIMAL).map(|(power, suffix)| (1000i128.pow(power), suffix));
        let binary = (1..).zip(BINARY).map(|(power, suffix)| (UNIT << (10 * power), suffix));
        let exact = decimal.chain(binary).filter(|(step, _)| self.0 % step == 0);
        let (step, suffix) = exact.max().unwrap_or((1, "n"));
        out.pad(&format!("{}{suffix}", self.0 / step))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times.into()))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// From a string, or from a bare number as manifests often have it.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Spelling)
    }
}

struct Spelling;

impl de::Visitor<'_> for Spelling {
    type Value = Quantity;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a quantity such as 250m or 512Mi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, units: i64) -> Result<Quantity, E> {
        Ok(Quantity::from_units(units))
    }

    fn visit_u64<E: de::Error>(self, units: u64) -> Result<Quantity, E> {
        self.visit_i64(units.try_into().unwrap_or(i64::MAX))
    }

    fn visit_f64<E: de::Error>(self, units: f64) -> Result<Quantity, E> {
        self.visit_str(&units.to_string())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn equal_amounts_print_alike() {
        for (text, want) in [
            ("1024Mi", "1Gi"),
            ("1.5Gi", "1536Mi"),
            ("0.1", "100m"),
            (".5", "500m"),
            ("2000m", "2"),
            ("129e6", "129M"),
            ("1E", "1E"),
            ("1E3", "1k"),
            ("+1e-3", "1m"),
            ("-5.", "-5"),
            ("0.1n", "1n"),
            ("1e-999", "1n"),
            ("0e999", "0"),
            ("1e999", "9223372036854775807"),
            ("9007199254740993", "9007199254740993"),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), want, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_quantity() {
        for text in ["", "Mi", ".", "1.2.3", "1 Gi", "1GB", "1K", "1mi", "--1", "1e", "1e1.5", "१"] {
            assert_eq!(text.parse::<Quantity>(), Err(InvalidQuantity), "{text}");
        }
    }

    #[test]
    fn reads_bare_numbers_and_rounds_up() {
        let amounts: Vec<Quantity> = serde_json::from_str(r#"[2, 0.1, "1500u"]"#).unwrap();
        assert_eq!(amounts.iter().map(Quantity::to_string).collect::<Vec<_>>(), ["2", "100m", "1500u"]);
        assert_eq!(Quantity::from_units((1 << 20) + 1).ceil_mebibytes().to_string(), "2Mi");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn printing_loses_nothing(nanos in any::<i64>(), shift in 0..29u32) {
            let amount = Quantity(i128::from(nanos) << shift);
            prop_assert_eq!(amount.to_string().parse(), Ok(amount));
        }

        #[test]
        fn sums_and_order_agree_with_integers(mebi in 0..1i64 << 30, kilo in 0..1i64 << 40) {
            let [left, right] = [format!("{mebi}Mi"), format!("{kilo}k")].map(|text| text.parse::<Quantity>().unwrap());
            prop_assert_eq!(left + right, Quantity::from_units((mebi << 20) + kilo * 1000));
            prop_assert_eq!(left.cmp(&right), (mebi << 20).cmp(&(kilo * 1000)));
        }

        #[test]
        fn no_text_panics(text in "[-+]?[0-9.]{0,45}[eEKMGimn]{0,2}-?[0-9]{0,11}") {
            if let Ok(amount) = text.parse::<Quantity>() {
                prop_assert!(amount.0.abs() <= MAX);
            }
        }
    }
}
