<?php

namespace Drover\Tests\Support;

use PHPUnit\Framework\Assert;

/** A program that a test started. With pipes, the test plays the node on descriptors 3 and 4. */
final class Child
{
    public readonly int $pid;

    private $process;

    private array $pipes = [];

    private string $log;

    private ?int $status = null;

    public function __construct(array $command, string $dir, array $env, bool $pipes)
    {
        $this->log = tempnam($dir, 'output');
        $files = [['file', '/dev/null', 'r'], ['file', $this->log, 'a'], ['file', $this->log, 'a']];
        if ($pipes) {
            array_push($files, ['pipe', 'r'], ['pipe', 'w']);
            $env['DROVER_PROTOCOL'] = '1';
        }
        $this->process = proc_open($command, $files, $this->pipes, $dir, $env + getenv());
        $this->pid = $this->poll()['pid'];
        if ($pipes) {
            $this->send(['op' => 'hello', 'protocol' => 1, 'app' => 'shop', 'name' => 'php', 'index' => 2]
                + ['args' => ['region' => 'eu'], 'from_a_later_version' => true]);
        }
    }

    /** Writes frames, and lines of JSON, all at once. */
    public function send(array|string ...$lines): void
    {
        $text = array_map(static fn ($line) => (is_array($line) ? json_encode($line) : $line) . "\n", $lines);
        fwrite($this->pipes[3], implode('', $text));
    }

    /** The next frame, or null once the child has closed its end. */
    public function frame(): ?array
    {
        $streams = [$this->pipes[4]];
        $none = null;
        if (stream_select($streams, $none, $none, TestCase::PATIENCE) !== 1) {
            Assert::fail("no frame came; the child printed: {$this->output()}");
        }
        $line = fgets($this->pipes[4]);

        return $line === false ? null : json_decode($line, true, flags: JSON_THROW_ON_ERROR);
    }

    public function closeInput(): void
    {
        fclose($this->pipes[3]);
    }

    public function output(): string
    {
        return file_get_contents($this->log);
    }

    public function awaitOutput(string $text): void
    {
        TestCase::eventually(fn () => str_contains($this->output(), $text), "the output \"{$text}\"");
    }

    public function running(): bool
    {
        return $this->status === null && $this->poll()['running'];
    }

    public function wait(): int
    {
        TestCase::eventually(fn () => !$this->running(), 'a child to exit');

        return $this->status;
    }

    public function kill(int $signal = 9): void
    {
        if ($this->running()) {
            proc_terminate($this->process, $signal);
        }
        $this->wait();
    }

    private function poll(): array
    {
        $state = proc_get_status($this->process);
        $this->status = $state['running'] ? null : $state['exitcode'];

        return $state;
    }
}
