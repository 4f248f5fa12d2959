"""The scripted agent's scenarios: its messages and simulated tool calls. No command here is ever executed."""

from dataclasses import dataclass

from edge.devapi.agents.build_log import build_log


@dataclass(frozen=True, slots=True)
class BilingualText:
    english: str
    chinese: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    command: str
    output: str
    seconds: float = 0.4
    exit_code: int = 0


@dataclass(frozen=True, slots=True)
class TransientError:
    """A provider error after which the turn continues."""

    text: str


Step = BilingualText | ToolCall | TransientError


@dataclass(frozen=True, slots=True)
class Scenario:
    steps: tuple[Step, ...]
    reply: BilingualText


_BUILD = ToolCall(
    "make -C firmware",
    "CC   src/main.c\nCC   src/uart.c\nLD   build/firmware.elf\n"
    "   text    data     bss     dec\n  11284     108    1652   13044",
    1.5,
)
_FLASH = ToolCall(
    "hwpod flash --pod sim-f103-01 build/firmware.hex",
    "erase   12 pages\nwrite   11392 bytes at 0x08000000\nverify  ok\nreset",
    1.2,
)
_UART = "hwpod uart read --pod sim-f103-01 --baud 115200 --seconds 2"
_DIFF = """```diff
-#define BLINK_PERIOD_MS 1000
+#define BLINK_PERIOD_MS 250
```"""
_BAUD = """```c
/* USART1 is clocked by APB2 */
USART1->BRR = (apb2_hz() + BAUD / 2) / BAUD;
```"""

BLINK = Scenario(
    (
        BilingualText(
            "I'll start by finding where the LED's timing is set.", "我先找出 LED 的闪烁周期是在哪里设置的。"
        ),
        ToolCall(
            "grep -rn BLINK_PERIOD_MS firmware/src",
            "firmware/src/main.c:12:#define BLINK_PERIOD_MS 1000\n"
            "firmware/src/main.c:48:    if (now - last >= BLINK_PERIOD_MS) {",
        ),
        BilingualText(
            "One constant controls it. I'll change it and rebuild.",
            "周期由一个常量决定。我来修改它并重新编译。",
        ),
        ToolCall(
            "sed -i s/1000/250/ firmware/src/main.c && git diff --stat", "firmware/src/main.c | 2 +-", 0.2
        ),
        _BUILD,
        BilingualText(
            "The build is clean. Next I'll flash it and listen.", "编译通过。接下来烧录，并读取串口输出。"
        ),
        _FLASH,
        ToolCall(_UART, "boot: 72 MHz\n[  250] led on\n[  500] led off\n[  750] led on", 0.8),
    ),
    BilingualText(
        f"## The LED now toggles every 250 ms\n\nI changed one line in `firmware/src/main.c`:\n\n{_DIFF}\n\n"
        "| Step | Result |\n|---|---|\n| Build | 11,392 bytes, no warnings |\n"
        "| Flash | verified on `sim-f103-01` |\n| UART | a toggle every 250 ms |\n\n"
        "> This is a scripted turn on a simulated board. Send `help` to see the other scripts.",
        f"## LED 现在每 250 ms 翻转一次\n\n我只改了 `firmware/src/main.c` 中的一行：\n\n{_DIFF}\n\n"
        "| 步骤 | 结果 |\n|---|---|\n| 编译 | 11,392 字节，无警告 |\n"
        "| 烧录 | 已在 `sim-f103-01` 上校验 |\n| 串口 | 每 250 ms 翻转一次 |\n\n"
        "> **注意：**这是模拟板卡上的脚本演示。发送 `帮助` 可查看其他脚本。",
    ),
)

UART = Scenario(
    (
        BilingualText("Let me see what the board really sends.", "我先看看板子实际发出了什么。"),
        ToolCall(_UART, "\\x98\\xe6\\x80\\xf8\\x1e\\x98\\xfe\n14 framing errors", 0.8),
        BilingualText(
            "Framing errors point to the baud rate. I'll check it.", "帧错误通常是波特率不对，我检查一下。"
        ),
        ToolCall("grep -n BRR firmware/src/uart.c", "21:    USART1->BRR = 8000000 / BAUD;"),
        ToolCall("git apply fix-baud.patch && git diff --stat", "firmware/src/uart.c | 3 ++-", 0.2),
        _BUILD,
        _FLASH,
        ToolCall(_UART, "boot: 72 MHz\nself-check ok\n0 framing errors", 0.8),
    ),
    BilingualText(
        "## The UART is readable again\n\nThe divider assumed an **8 MHz** clock, but the bus runs at "
        f"**72 MHz**, so the port was nine times too fast.\n\n{_BAUD}\n\n"
        "1. Rebuilt and flashed `sim-f103-01`.\n2. Read for 2 s at 115200 baud, with no framing errors.",
        "## 串口输出已恢复正常\n\n分频系数按 **8 MHz** 计算，而总线实际是 **72 MHz**，波特率因此快了九倍。"
        f"\n\n{_BAUD}\n\n1. 已重新编译并烧录到 `sim-f103-01`。\n2. 以 115200 波特率读取 2 秒，没有帧错误。",
    ),
)

PODS = Scenario(
    (
        BilingualText("I'll ask the lab which boards it has.", "我来查询实验室里有哪些板卡。"),
        ToolCall(
            "hwpod list",
            "sim-f103-01   ready\nsim-h743-02   ready\nsim-nrf52-03  offline\nsim-esp32-04  blocked",
            0.8,
        ),
        BilingualText("Two are not ready. I'll find out why.", "有两块不可用，我看一下原因。"),
        ToolCall("hwpod blockers", "sim-nrf52-03  node_offline\nsim-esp32-04  probe_disconnected", 0.8),
    ),
    BilingualText(
        "**Two of the four** simulated pods are available.\n\n| Pod | Board | State |\n|---|---|---|\n"
        "| `sim-f103-01` | STM32F103 | ready |\n| `sim-h743-02` | STM32H743 | ready |\n"
        "| `sim-nrf52-03` | nRF52840 | its node is offline |\n| `sim-esp32-04` | ESP32-S3 | no debug probe |",
        "四个模拟设备中有**两个**可用。\n\n| 设备 | 板卡 | 状态 |\n|---|---|---|\n"
        "| `sim-f103-01` | STM32F103 | 就绪 |\n| `sim-h743-02` | STM32H743 | 就绪 |\n"
        "| `sim-nrf52-03` | nRF52840 | 节点离线 |\n| `sim-esp32-04` | ESP32-S3 | 调试器未连接 |",
    ),
)

FAILING_TOOL = Scenario(
    (
        BilingualText("I'll build the firmware as it stands.", "我先按现状编译一次固件。"),
        ToolCall(
            "make -C firmware",
            "src/adc.c:37:5: error: implicit declaration of function 'dma_start'\n"
            "   37 |     dma_start(DMA1_Channel1, samples, 64);\n      |     ^~~~~~~~~\n1 error generated.",
            1.0,
            exit_code=1,
        ),
        TransientError("The provider's stream ended early; reconnecting (1 of 5)."),
        BilingualText(
            "The build fails for want of a header. I'll add it.", "编译失败，原因是缺少头文件。我来补上。"
        ),
        ToolCall("git apply include-dma.patch && git diff --stat", "firmware/src/adc.c | 1 +", 0.2),
        _BUILD,
    ),
    BilingualText(
        'The build failed because `adc.c` lacked a header. It passes with:\n\n```c\n#include "dma.h"\n```',
        '第一次编译失败，因为 `adc.c` 缺少头文件。加上这一行后编译通过：\n\n```c\n#include "dma.h"\n```',
    ),
)

BUILD_LOG = Scenario(
    (
        BilingualText(
            "I'll rebuild everything, and go on past errors.", "我来完整重新编译，遇到错误也继续。"
        ),
        ToolCall("make -k -C firmware clean all", build_log(broken=True), 2.0, exit_code=2),
        BilingualText(
            "Only `adc.c` fails: it calls **dma_start** with no header. I'll add it.",
            "只有 `adc.c` 编译失败：它调用了 **dma_start**，却没有包含头文件。我来补上。",
        ),
        ToolCall("git apply include-dma.patch && git diff --stat", "firmware/src/adc.c | 1 +", 0.2),
        ToolCall("make -k -C firmware clean all", build_log(broken=False), 2.0),
    ),
    BilingualText(
        "The build passes now that `adc.c` includes `dma.h`. The self-tests still have 24 unused variables.",
        "`adc.c` 包含 `dma.h` 后编译通过。自检代码中仍有 24 个未使用的变量。",
    ),
)

HELP = Scenario(
    (),
    BilingualText(
        "I am a **scripted** agent. These words in a message choose what I play:\n\n"
        "| Words | I show |\n|---|---|\n| `uart`, `pods` | a debugging session; the boards |\n"
        "| `long turn` | a turn to steer or cancel |\n| `failing tool` | a failed build, then its fix |\n"
        "| `failed turn` | a provider outage |\n| `replace runner` | a new run on the same thread |\n"
        "| `evict` | a session that loses its storage |\n| `huge trace` | 6,000 events |\n"
        "| `build log` | a long, coloured log from GCC |\n| `say: TEXT` | your text, unchanged |",
        "我是**脚本**代理。消息中的这些词决定我演示什么：\n\n"
        "| 关键词 | 演示内容 |\n|---|---|\n| `串口`、`设备` | 一次调试过程；板卡列表 |\n"
        "| `长任务` | 可以引导或取消的轮次 |\n| `工具失败` | 编译失败及其修复 |\n"
        "| `轮次失败` | 模型服务中断 |\n| `更换运行器` | 同一线程上的新运行 |\n"
        "| `驱逐` | 会话存储丢失 |\n| `超大轨迹` | 6,000 个事件 |\n"
        "| `编译日志` | GCC 输出的彩色长日志 |\n| `复述：文本` | 原样返回你的文本 |",
    ),
)

SOAK_BEGINS = BilingualText(
    "I'll run the soak test until you stop me. Steer with `finish` to end it.",
    "我会一直运行老化测试。发送 `结束` 即可收尾。",
)
SOAK_ENDS = BilingualText("The soak test is over, with **no faults**.", "老化测试结束，**未发现故障**。")
STEER_ACKNOWLEDGED = BilingualText("Noted, I'll take this into account: ", "收到，我会据此调整：")
LOG_ACKNOWLEDGED = BilingualText("Noted, I'll read what you pasted.", "收到，我会查看你粘贴的内容。")
