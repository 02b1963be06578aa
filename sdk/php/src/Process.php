<?php

declare(strict_types=1);

namespace Drover;

use Drover\Protocol\Channel;
use Drover\Protocol\Frames;
use Drover\Support\Json;
use Drover\Support\Runtime;
use Drover\Support\Timers;

/**
 * A long-running script with timers and messages, which stops cleanly. It also runs by hand, with no node.
 *
 * Callbacks run one at a time, and only inside run(), running() and sleep().
 */
final class Process
{
    /** Bounds the delay when a signal comes just before a wait begins. */
    private const LONGEST_WAIT = 1.0;

    public readonly string $name;

    /** Which of the process's `count` copies this is, from 0. */
    public readonly int $index;

    /** @var array<array-key, mixed> */
    public readonly array $args;

    private readonly ?Channel $channel;

    private readonly Timers $timers;

    private readonly int|false $owner;

    /** @var array{stop: list<callable>, shutdown: list<callable>, error: list<callable>} */
    private array $hooks = ['stop' => [], 'shutdown' => [], 'error' => []];

    private ?\Closure $messageHandler = null;

    /** @var list<array{int, string}> Messages yet to be answered, each with its ref. */
    private array $messages = [];

    private bool $begun = false;

    private bool $stopping = false;

    private bool $inCallback = false;

    public function __construct()
    {
        $this->channel = Channel::open();
        $hello = $this->channel->hello ?? new Hello(name: basename(get_included_files()[0] ?? 'php', '.php'));
        $this->name = $hello->name;
        $this->index = $hello->index;
        $this->args = $hello->args;
        $this->timers = new Timers();
        $this->owner = getmypid();
        register_shutdown_function(fn () => $this->runHooksOnce('shutdown'));
    }

    /**
     * Runs a callback every so many seconds, the first time after that long.
     *
     * @param string|null $name Replaces any timer of the same name.
     * @return string The timer's id, which is its name if it has one.
     */
    public function every(int|float $seconds, callable $callback, ?string $name = null): string
    {
        $interval = Runtime::seconds("a timer's interval", $seconds);
        if ($interval === 0.0) {
            throw new \InvalidArgumentException("a timer's interval must be more than 0 seconds");
        }

        return $this->timers->add($name, Runtime::now() + $interval, $interval, $callback);
    }

    /** As every(), but once. */
    public function after(int|float $seconds, callable $callback, ?string $name = null): string
    {
        return $this->timers->add($name, Runtime::now() + Runtime::seconds('a delay', $seconds), null, $callback);
    }

    /** @return bool Whether there was a timer with this name or id. */
    public function cancel(string $timer): bool
    {
        return $this->timers->cancel($timer);
    }

    /** @param callable(mixed): mixed $handler Takes each message from `drover send`, and returns the reply. */
    public function onMessage(callable $handler): self
    {
        $this->messageHandler = $handler(...);

        return $this;
    }

    /** @param callable(): mixed $hook Runs when the process learns that it is to stop. */
    public function onStop(callable $hook): self
    {
        $this->hooks['stop'][] = $hook;

        return $this;
    }

    /** @param callable(): mixed $hook Runs last, also after exit() or a fatal error. */
    public function onShutdown(callable $hook): self
    {
        $this->hooks['shutdown'][] = $hook;

        return $this;
    }

    /** @param callable(\Throwable): mixed $hook Takes what any callback throws, which is otherwise logged. */
    public function onError(callable $hook): self
    {
        $this->hooks['error'][] = $hook;

        return $this;
    }

    public function stop(): void
    {
        $this->stopping = true;
    }

    /** Serves timers and messages until told to stop or, with no node, until no timer is left. */
    public function run(): void
    {
        while ($this->running() && ($this->channel !== null || $this->timers->nextDue() !== null)) {
            $this->pause(self::LONGEST_WAIT);
        }
        $this->runHooksOnce('shutdown');
    }

    /** For a loop of your own: serves what is due, and says whether to go on. */
    public function running(): bool
    {
        $this->begin();
        $this->listen();
        if (!$this->inCallback) {
            $this->serve();
        }
        if ($this->stopping) {
            $this->runHooksOnce('stop');
        }

        return !$this->stopping;
    }

    /**
     * Sleeps while serving timers and messages, and wakes at once for a stop.
     *
     * @return bool Whether to go on.
     */
    public function sleep(int|float $seconds): bool
    {
        $end = Runtime::now() + $seconds;
        while ($this->running() && ($left = $end - Runtime::now()) > 0) {
            $this->pause($left);
        }

        return !$this->stopping;
    }

    /** Not in the constructor: a script that never looks for a stop must still be ended by the signal. */
    private function begin(): void
    {
        if ($this->begun) {
            return;
        }
        $this->begun = true;
        if (function_exists('pcntl_signal')) {
            pcntl_async_signals(true);
            array_map($this->stopOnSignal(...), [SIGTERM, SIGINT, SIGQUIT]);
        }
        $this->channel?->send(Frames::ready(false));
    }

    private function stopOnSignal(int $signal): void
    {
        /** @var callable|int $installed */
        $installed = pcntl_signal_get_handler($signal);
        if ($installed !== SIG_DFL) {
            return;
        }
        pcntl_signal($signal, function () use ($signal): void {
            $this->stopping = true;
            // So that a second Ctrl-C ends a script that is stuck.
            pcntl_signal($signal, SIG_DFL);
        });
    }

    private function listen(): void
    {
        while (!$this->stopping && $this->owner === getmypid() && $this->channel?->await(0.0) === true) {
            $frame = Json::fields($this->channel->line() ?? '{"op":"stop"}');
            if (($frame['op'] ?? null) === 'stop') {
                $this->stopping = true;
            } elseif (($frame['op'] ?? null) === 'message') {
                $this->messages[] = [(int) $frame['ref'], $this->channel->line() ?? 'null'];
            }
        }
    }

    private function serve(): void
    {
        while (($message = array_shift($this->messages)) !== null) {
            $this->guard('the message handler', fn () => $this->answer(...$message));
        }
        foreach ($this->timers->due(Runtime::now(...)) as $name => $callback) {
            if (!$this->stopping) {
                $this->guard("the timer {$name}", $callback);
            }
        }
    }

    private function answer(int $ref, string $message): void
    {
        if ($this->messageHandler === null) {
            $this->channel?->send(Frames::refusal($ref, "{$this->name} takes no messages: it has no onMessage()"));

            return;
        }
        try {
            $this->channel?->send(Frames::reply($ref, ($this->messageHandler)(Json::decode($message))));
        } catch (\Throwable $error) {
            $this->channel?->send(Frames::refusal($ref, $error));
            throw $error;
        }
    }

    private function pause(float $seconds): void
    {
        $due = $this->inCallback ? null : $this->timers->nextDue();
        $seconds = max(0.0, min($seconds, self::LONGEST_WAIT, ($due ?? INF) - Runtime::now()));
        if ($this->channel !== null && $this->owner === getmypid()) {
            $this->channel->await($seconds);
        } else {
            Runtime::sleep($seconds);
        }
    }

    /** @param 'stop'|'shutdown' $event */
    private function runHooksOnce(string $event): void
    {
        while ($this->owner === getmypid() && ($hook = array_shift($this->hooks[$event])) !== null) {
            $this->guard("the {$event} hook", $hook);
        }
    }

    private function guard(string $what, callable $callback): void
    {
        [$nested, $this->inCallback] = [$this->inCallback, true];
        $caller = getmypid();
        try {
            $callback();
        } catch (\Throwable $error) {
            $this->report($what, $error);
        }
        if (getmypid() !== $caller) {
            // A fork has come back from the callback, and would run its parent's timers a second time.
            exit(isset($error) ? 1 : 0);
        }
        $this->inCallback = $nested;
    }

    private function report(string $what, \Throwable $error): void
    {
        foreach ($this->hooks['error'] as $hook) {
            try {
                $hook($error);
            } catch (\Throwable $another) {
                Runtime::report($what, $error);
                Runtime::report('the error hook', $another);
            }
        }
        if ($this->hooks['error'] === []) {
            Runtime::report($what, $error);
        }
    }
}
