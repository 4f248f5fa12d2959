"""Generates a long `make -k` log, as from GCC with `-fdiagnostics-color=always -fdiagnostics-urls=always`."""

from collections.abc import Iterator

_BOLD, _RED, _MAGENTA = "01", "01;31", "01;35"
_MANUAL = "https://gcc.gnu.org/onlinedocs/gcc/Warning-Options.html"
_FLAGS = "-mcpu=cortex-m3 -mthumb -Os -Wall -Werror=implicit-function-declaration -Iinclude"
_DRIVERS = ("can", "crc", "dac", "exti", "flash", "gpio", "i2c", "pwr", "rcc", "rtc", "spi", "tim")
_PARTS = ("init", "irq", "clock", "config", "read", "write", "power", "status", "queue", "test")


def _coloured(colour: str, text: str) -> str:
    return f"\x1b[{colour}m\x1b[K{text}\x1b[m\x1b[K"


def _link(url: str, text: str) -> str:
    """An OSC 8 hyperlink."""
    return f"\x1b]8;;{url}\a{text}\x1b]8;;\a"


def diagnostic(
    file: str, function: str, line: int, source: str, *, name: str, problem: str, option: str, error: bool
) -> str:
    """GCC's four lines about `name` in `source`: where, what, the source line, and a caret under the name."""
    colour, severity, flag = (_RED, "error: ", "-Werror=") if error else (_MAGENTA, "warning: ", "-W")
    before, _, after = source.partition(name)
    place = _coloured(_BOLD, f"{file}:{line}:{len(before) + 1}:")
    manual = _coloured(colour, _link(f"{_MANUAL}#index-W{option}", flag + option))
    return (
        f"{_coloured(_BOLD, f'{file}:')} In function ‘{_coloured(_BOLD, function)}’:\n"
        f"{place} {_coloured(colour, severity)}{problem} ‘{_coloured(_BOLD, name)}’ [{manual}]\n"
        f"{line:5} | {before}{_coloured(colour, name)}{after}\n"
        f"      | {' ' * len(before)}{_coloured(colour, '^'.ljust(len(name), '~'))}"
    )


def _compile(unit: str) -> str:
    return f"arm-none-eabi-gcc {_FLAGS} -c src/{unit}.c -o build/{unit}.o"


def _drivers(folder: str) -> Iterator[str]:
    """120 files, with one warning for each of the 12 drivers."""
    for number, driver in enumerate(_DRIVERS):
        yield from (_compile(f"{folder}/{driver}_{part}") for part in _PARTS)
        yield diagnostic(
            f"src/{folder}/{driver}_test.c",
            f"{driver}_self_test",
            40 + 7 * number,
            "    uint32_t status;",
            name="status",
            problem="unused variable",
            option="unused-variable",
            error=False,
        )


def build_log(*, broken: bool) -> str:
    """With `broken`, the log's first error is in the middle, after half of the warnings."""
    lines = [*_drivers("hal"), _compile("adc")]
    if broken:
        lines += [
            diagnostic(
                "src/adc.c",
                "adc_begin",
                37,
                "    if (adc_ready(ADC1) && channel_count > 0) dma_start(DMA1_Channel1, samples, 64);",
                name="dma_start",
                problem="implicit declaration of function",
                option="implicit-function-declaration",
                error=True,
            ),
            "cc1: some warnings being treated as errors",
            "make: *** [Makefile:42: build/adc.o] Error 1",
        ]
    lines += _drivers("board")
    lines.append("make: Target 'all' not remade because of errors." if broken else "LD   build/firmware.elf")
    return "\n".join(lines) + "\n"
